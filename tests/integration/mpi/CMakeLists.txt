add_library(doze_mpi_suites OBJECT
  allocation.cpp
  cancellation.cpp
  collectives.cpp
  conformance.cpp
  management.cpp
  messages.cpp
  one_sided.cpp
  persistent.cpp
  probes.cpp
  service.cpp
  threads.cpp
  waiting.cpp
  wake_sources.cpp)
enable_unity_build(doze_mpi_suites 0)
set_source_files_properties(conformance.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # The largest file.
add_library(doze_mpi_main OBJECT main.cpp)
add_library(doze_mpi_fixture OBJECT conformance_checker.cpp)
target_link_libraries(doze_mpi_fixture PUBLIC doze_test_support doze::mpi)
target_compile_options(doze_mpi_fixture PUBLIC -O0)  # Optimizing takes three times as long.
target_link_libraries(doze_mpi_suites PUBLIC doze_mpi_fixture)
target_link_libraries(doze_mpi_main PUBLIC doze_mpi_fixture)

add_executable(doze_mpi_tests $<TARGET_OBJECTS:doze_mpi_suites> $<TARGET_OBJECTS:doze_mpi_main>)
add_executable(doze_lifecycle_tests lifecycle.cpp)
foreach(program doze_mpi_tests doze_lifecycle_tests)
  target_link_libraries(${program} PRIVATE doze_mpi_fixture doze_finalize_together)
endforeach()

set(lifecycle_tests $<TARGET_FILE:doze_lifecycle_tests>)
# This case counts sleeps while the peer runs, so other tests must not compete for the peer's core.
foreach(transport shm pipelined tcp)
  add_job_test(plain_peer ${transport} 2 success ${doctest_passed}
               ${lifecycle_tests} -tc=plain_peer)
endforeach()

set(allow_parallel_tests ON)
foreach(transport shm pipelined tcp)
  foreach(rank_count 2 4)
    add_job_test(${rank_count}_ranks ${transport} ${rank_count} success ${doctest_passed}
                 $<TARGET_FILE:doze_mpi_tests> --test-suite=${rank_count})
  endforeach()
  foreach(case finalized_first unfreed_windows buffered_send)
    add_job_test(${case} ${transport} 2 success ${doctest_passed} ${lifecycle_tests} -tc=${case})
  endforeach()
  add_job_test(stall_report ${transport} 2 success
               "rank 1: +synchronous send: peer 0, tag 7, 16777216 bytes, pending for [0-9]" ${lifecycle_tests} -tc=stall_report)
endforeach()

set(any_suite $<TARGET_FILE:doze_mpi_tests> --test-suite=any)
foreach(rank_count 1 2 3)
  add_job_test(any_of_${rank_count} shm ${rank_count} success ${doctest_passed} ${any_suite})
endforeach()
add_job_test(any_of_5 shm 5 success ${doctest_passed} ${yield_in_open_mpi} ${any_suite})
add_job_test(any_of_3 tcp 3 success ${doctest_passed} ${yield_in_open_mpi} ${any_suite})

add_job_test(buffered_send_without_doorbell tcp 2 success ${doctest_passed}
             env DOZE_DOORBELL=off ${lifecycle_tests} -tc=buffered_send)
add_job_test(large_count shm 2 success ${doctest_passed} ${lifecycle_tests} -tc=large_count)
add_job_test(external_init shm 2 success ${doctest_passed} ${lifecycle_tests} -tc=external_init)
add_job_test(no_shared_memory shm 2 success ${doctest_passed}
             ${lifecycle_tests} -tc=no_shared_memory)
add_job_test(application_error shm 2 failure "program's own MPI call" ${lifecycle_tests} -tc=application_error)
add_job_test(unwinding shm 2 failure "left unfinalized" ${lifecycle_tests} -tc=unwinding)
add_job_test(unfinished_send shm 2 failure "cannot be finalized.*send: peer 1, tag 3"
             env DOZE_SHUTDOWN_TIME=100ms ${lifecycle_tests} -tc=unfinished_send)
add_job_test(invalid_setting shm 2 failure "DOZE_POLICY=.bogus. is not valid: use adaptive"
             env DOZE_POLICY=bogus ${lifecycle_tests} -tc=buffered_send)
add_job_test(counter shm 3 success "all 3000 tickets" $<TARGET_FILE:doze_counter>)
add_job_test(solver shm 3 success "matches the serial run" $<TARGET_FILE:doze_solver> 100 50)
add_script_test(daemon check-daemon $<TARGET_FILE:doze_daemon>)
# Debian's MPICH cannot start or join other jobs over UCX.
if(mpi_name MATCHES "Open MPI")
  add_job_test(spawn tcp 1 success "child replied" ${lifecycle_tests} -tc=spawn)
  add_job_test(connect tcp 2 success ${doctest_passed} ${lifecycle_tests} -tc=connect)
endif()
add_job_test(tour shm 2 success "rank 1: doze" $<TARGET_FILE:doze_tour>)
