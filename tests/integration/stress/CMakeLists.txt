add_executable(doze_stress limits.cpp workload.cpp)
enable_unity_build(doze_stress 0)
target_link_libraries(doze_stress PRIVATE doze_mpi_main doze_mpi_fixture doze_finalize_together)

set(stress_tests $<TARGET_FILE:doze_stress>)
add_job_test(workload_on_2 shm 2 success ${doctest_passed} ${stress_tests} -ts=workload)
add_job_test(workload_on_5 pipelined 5 success ${doctest_passed} ${stress_tests} -ts=workload)
add_job_test(limits shm 2 success ${doctest_passed} ${stress_tests} -ts=limits)
if(NOT DOZE_SANITIZE AND NOT mpi_name MATCHES MVAPICH)
  add_script_test(environments check-environments ${stress_tests} $<TARGET_FILE:doze_transport_tests>)
endif()
# With 64 spinning ranks MPI's blocking calls take most of a minute, and only Open MPI can yield.
if(mpi_name MATCHES "Open MPI")
  add_job_test(workload_on_64 shm 64 success ${doctest_passed}
               ${yield_in_open_mpi} ${stress_tests} "-tc=one thread")
endif()
