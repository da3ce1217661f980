set(allow_parallel_tests ON)

# conda-forge's Intel MPI has no compiler wrapper through which a consumer could find it.
if(NOT mpi_name MATCHES Intel)
  set(methods find_package)
endif()
if(is_main_build)
  list(APPEND methods fetch_content pkg_config debian)
endif()
foreach(method ${methods})
  add_script_test(${method} check-consumer ${method} ${PROJECT_BINARY_DIR})
endforeach()
