# Tests of the public API: argument validation, error messages and compile-time diagnostics.
add_executable(doze_api_tests
  collective_errors.cpp
  dispatcher.cpp
  drain.cpp
  failed_arbitration.cpp
  matched_messages.cpp
  stop.cpp
  total_cancellation.cpp
  transfer_errors.cpp
  $<TARGET_OBJECTS:doze_mpi_main>)
enable_unity_build(doze_api_tests 0)
target_link_libraries(doze_api_tests PRIVATE doze_test_support doze::mpi doze_finalize_together)
target_compile_options(doze_api_tests PRIVATE -O0)

set(allow_parallel_tests ON)
foreach(transport shm tcp)
  add_job_test(operations ${transport} 2 success ${doctest_passed} $<TARGET_FILE:doze_api_tests>)
endforeach()

add_executable(doze_minimal_asio minimal_asio.cpp)
target_link_libraries(doze_minimal_asio PRIVATE doze::mpi doze_finalize_together)
target_compile_definitions(doze_minimal_asio PRIVATE BOOST_ASIO_NO_DEPRECATED BOOST_ASIO_NO_TS_EXECUTORS)
target_compile_options(doze_minimal_asio PRIVATE -O0)
add_job_test(minimal_asio shm 2 success "transfer completed" $<TARGET_FILE:doze_minimal_asio>)

add_test(NAME api.diagnostics
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-diagnostics ${CMAKE_CXX_COMPILER}
                 "-I$<JOIN:$<TARGET_PROPERTY:doze_mpi,INCLUDE_DIRECTORIES>,;-I>"
         COMMAND_EXPAND_LISTS)
