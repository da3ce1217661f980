# The static checks, as tests. The `lint` preset configures this directory, with Clang.
function(add_lint_test name)
  add_test(NAME lint.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(lint.${name} PROPERTIES LABELS lint TIMEOUT 3600)
endfunction()

add_lint_test(format bash -o pipefail -c
              "git ls-files -z '*.cpp' '*.hpp' | xargs -0 clang-format-22 --dry-run --Werror")
add_lint_test(shell bash -o pipefail -c "git grep -lz '^#!/bin/bash' | xargs -0 shellcheck")
add_lint_test(python ${CMAKE_CURRENT_SOURCE_DIR}/check-python)
add_lint_test(include_checker python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_check_includes.py)
add_lint_test(includes python3 ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.py .)
add_lint_test(headers ${CMAKE_CURRENT_SOURCE_DIR}/check-headers mpicxx.mpich)
add_lint_test(examples ${PROJECT_SOURCE_DIR}/tests/integration/docs/check-examples mpicxx.mpich)
add_lint_test(clang_tidy run-clang-tidy-22 -quiet -p ${PROJECT_BINARY_DIR} "^(?!.*cmake_pch)")
