find_package(doctest REQUIRED)

include(support/test_functions.cmake)
add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(integration)

if(DOZE_MPI)
  add_subdirectory(bench EXCLUDE_FROM_ALL)  # Its scripts build it, and the linter compiles it.
endif()
if(DOZE_RDMA)
  add_subdirectory(bench/rdma)
endif()

if(DOZE_FAST_TEST_BUILD)
  include(support/fast_build.cmake)
endif()
if(DOZE_LINT)
  add_subdirectory(support/lint)
endif()
# clang-tidy looks for its configuration above the main file, which a unity build generates here.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/.clang-tidy ${CMAKE_CURRENT_BINARY_DIR}/.clang-tidy SYMBOLIC)
