add_executable(doze_plain_tests blocking_calls.cpp fixture.cpp main.cpp transparency.cpp)
enable_unity_build(doze_plain_tests 0)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(doze_plain_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(doze_plain_tests PRIVATE doctest::doctest doze_finalize_together MPI::MPI_CXX)
target_compile_options(doze_plain_tests PRIVATE -O0)
if(mpi_name MATCHES MVAPICH)
  target_compile_definitions(doze_plain_tests PRIVATE DOZE_TEST_MVAPICH)
endif()
add_library(doze_profiler MODULE profiler.cpp)
target_link_libraries(doze_profiler PRIVATE MPI::MPI_CXX)

set(doze $<TARGET_FILE:doze::command>)
set(plain_tests $<TARGET_FILE:doze_plain_tests>)
# With this fallback timeout, a lost notification makes the test time out.
set(strict_doze ${doze} --longest-sleep 10min)

set(allow_parallel_tests ON)
add_job_test(late shm 2 success ${doctest_passed} ${strict_doze} ${plain_tests} -ts=late)
add_job_test(late pipelined 3 success ${doctest_passed} ${doze} ${plain_tests} -ts=late)
if(mpi_name MATCHES "Open MPI")
  add_job_test(late tcp:2 4 success ${doctest_passed} ${doze} ${plain_tests} -ts=late)
  add_job_test(late ucx:2 2 success ${doctest_passed} ${doze} ${plain_tests} -ts=late)
endif()
foreach(transport ${network_transports})
  add_job_test(sends ${transport}:2 2 success ${doctest_passed}
               ${strict_doze} ${plain_tests} -tc=sends*)
endforeach()
add_job_test(threads shm 2 success ${doctest_passed}
             env DOZE_TEST_THREADS=1 ${doze} ${plain_tests} -ts=threads)
# Open MPI 5 itself yields here, so each wait can end before doze yields.
if(NOT mpi_name MATCHES "Open MPI v5")
  set(yield_report ".*yields [1-9]")
endif()
add_job_test(oversubscribed shm 8 success "${doctest_passed}${yield_report}" ${doze} --report ${plain_tests} -ts=oversubscribed,child)
add_job_test(stall shm 2 success "rank 0: +MPI_Recv: peer 1, tag 5"
             ${doze} --stall-report 20ms ${plain_tests} -ts=stall)
add_job_test(application shm 2 success ${doctest_passed}
             ${doze} $<TARGET_FILE:doze_mpi_tests> -ts=any)
add_job_test(application_report shm 2 success "rank 1: ran [^,]*, asleep [0-9.]*[1-9]"
             ${doze} --report $<TARGET_FILE:doze_mpi_tests> -tc=each?policy*)
add_script_test(results check-results ${doze} ${plain_tests})

add_executable(doze_linked_tests linked.cpp)
target_link_libraries(doze_linked_tests PRIVATE doze_mpi_main doze::pmpi)
# UCX has a descriptor for shared memory, which would race with the notifications that this counts.
add_job_test(linked shm 2 success ${doctest_passed}
             env DOZE_TRANSPORT=off $<TARGET_FILE:doze_linked_tests>)

# These preload doze into programs that are not linked with the sanitizer's runtime.
if(NOT DOZE_SANITIZE)
  add_script_test(command check-command ${doze} ${plain_tests} $<TARGET_FILE:doze_profiler>)
  add_script_test(languages check-languages ${doze} ${MPI_CXX_COMPILER})
endif()
