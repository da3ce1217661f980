add_executable(doze_transport_tests wakeups.cpp $<TARGET_OBJECTS:doze_mpi_suites>)
target_link_libraries(doze_transport_tests PRIVATE doze::transport)
target_link_options(doze_transport_tests PRIVATE -Wl,--as-needed)
add_executable(doze_transport_faults faults.cpp)
foreach(program doze_transport_tests doze_transport_faults)
  target_link_libraries(${program} PRIVATE doze_mpi_main doze_mpi_fixture doze_finalize_together)
endforeach()

set(allow_parallel_tests ON)
set(transport_tests $<TARGET_FILE:doze_transport_tests>)
set(only_transport env DOZE_DOORBELL=off DOZE_LONGEST_SLEEP=never)
set(mechanism_tcp sockets)
set(mechanism_ucx ucx)
set(mechanism_ofi libfabric)
foreach(transport ${network_transports})
  add_job_test(report ${transport}:2 2 success "${mechanism_${transport}} on" ${transport_tests} -ts=report)
  add_job_test(wakeup ${transport}:2 2 success ${doctest_passed}
               ${only_transport} ${transport_tests} -ts=wakeup,tcp)
  # Its sender spins, and each round trip would wait for a time slice beside another job.
  set_tests_properties(transport.wakeup.${transport}:2 PROPERTIES RUN_SERIAL ON)
  add_job_test(new_connection ${transport}:3 3 success ${doctest_passed}
               ${only_transport} ${transport_tests} -tc=*new\ connection)
  # Debian's libfabric loses the messages that follow a truncated one, with or without doze.
  set(test_filter ${operation_tests_filter})
  if(is_main_build AND transport STREQUAL ofi)
    list(APPEND test_filter "-tce=a persistent receive*truncated")
  endif()
  add_job_test(operations ${transport}:2 2 success ${doctest_passed}
               ${only_transport} ${transport_tests} -ts=2,any ${test_filter})
  add_job_test(local_and_remote ${transport}:2 4 success ${doctest_passed}
               ${yield_in_open_mpi} ${transport_tests} -ts=any,idle)
  add_job_test(link_down ${transport}:2 2 success ${doctest_passed}
               ${transport_tests} -ts=link_down)
endforeach()

list(GET network_transports -1 transport)
add_job_test(off ${transport}:2 2 success "turned off by DOZE_TRANSPORT.*timer polling"
             env DOZE_TRANSPORT=Off ${transport_tests} -ts=report,transport_off)
foreach(threaded_transport ${network_transports})
  add_job_test(thread_multiple ${threaded_transport}:2 2 success ${doctest_passed}
               env DOZE_TEST_THREADS=1 DOZE_DOORBELL=off DOZE_LONGEST_SLEEP=never
               ${transport_tests} "-tc=*new connection,a large transfer*")
endforeach()
add_job_test(one_host shm 2 success ${doctest_passed}
             ${transport_tests} -ts=2 ${operation_tests_filter})
add_job_test(faults shm 2 success ${doctest_passed}
             env DOZE_DOORBELL=off $<TARGET_FILE:doze_transport_faults>)

# The other MPI implementations bundle their own UCX and libfabric.
if(is_main_build)
  add_executable(doze_transport_non_mpi_user non_mpi_user.cpp)
  target_link_libraries(doze_transport_non_mpi_user
                        PRIVATE doze_mpi_main doze::transport ucp fabric)
  add_job_test(non_mpi_user shm 1 success ${doctest_passed}
               $<TARGET_FILE:doze_transport_non_mpi_user>)
endif()
