# Programs that release 0.2.0 slowed down. Each doctest suite is one job.
add_library(doze_regression_support OBJECT job.cpp main.cpp)
target_link_libraries(doze_regression_support PUBLIC doctest::doctest MPI::MPI_CXX Threads::Threads)
target_compile_options(doze_regression_support PUBLIC -O0)

add_executable(doze_regressions_plain
  plain_collectives.cpp
  plain_messages.cpp
  plain_one_sided.cpp
  plain_threads.cpp)
target_link_libraries(doze_regressions_plain PRIVATE doze_regression_support)
enable_unity_build(doze_regressions_plain 0)

add_executable(doze_regressions_library library.cpp poll_profiler.cpp)
target_link_libraries(doze_regressions_library
                      PRIVATE doze::mpi doze::transport doze_regression_support)

set(plain $<TARGET_FILE:doze_regressions_plain>)
set(launcher $<TARGET_FILE:doze::command> --report ${plain})
set(library $<TARGET_FILE:doze_regressions_library>)

# Adds the test MODE.SUITE.TRANSPORT, where `mode` is launcher or library. The fallback timeout is
# longer than the test's timeout, so a lost wake-up fails the test.
#   TRANSPORT    As in launch-ranks (default shm).
#   ENVIRONMENT  Arguments for `env`, which runs in each rank.
#   LIMIT        A counter of the launcher's report, and its maximum (default unannounced 0).
#   PLAIN_RANK   Adds a last rank that runs without doze.
function(add_regression_test mode suite rank_count)
  cmake_parse_arguments(PARSE_ARGV 3 arg PLAIN_RANK TRANSPORT "ENVIRONMENT;LIMIT")
  if(NOT arg_TRANSPORT)
    set(arg_TRANSPORT shm)
  endif()
  if(NOT arg_LIMIT)
    set(arg_LIMIT unannounced 0)
  endif()
  set(command ${expect_output} success ${doctest_passed} ${launch_ranks} ${arg_TRANSPORT} ${rank_count}
              env ${arg_ENVIRONMENT} DOZE_LONGEST_SLEEP=10min ${${mode}} --test-suite=${suite})
  if(arg_PLAIN_RANK)
    list(APPEND command : -n 1 ${plain} --test-suite=${suite})
  endif()
  if(mode STREQUAL launcher)
    list(PREPEND command ${CMAKE_CURRENT_SOURCE_DIR}/check-report ${arg_LIMIT})
  endif()
  add_mpi_test(${mode}.${suite}.${arg_TRANSPORT} ${command})
endfunction()

# With a core for each rank, the only thread that a yield can run is one that never blocks.
cmake_host_system_information(RESULT core_count QUERY NUMBER_OF_PHYSICAL_CORES)
if(core_count GREATER 1)
  add_regression_test(launcher compute_thread 2 LIMIT yields 20)
  add_regression_test(library compute_thread 2)
  if(mpi_name MATCHES "^MPICH")
    add_regression_test(launcher progress_thread 2 LIMIT yields 20
                        ENVIRONMENT MPIR_CVAR_ASYNC_PROGRESS=1 DOZE_TEST_INTERVAL=10min)
  endif()
endif()

add_regression_test(launcher accumulate 2)
add_regression_test(launcher overlapping_groups 5)
add_regression_test(launcher many_sends 2)
add_regression_test(library backlog 1)

# UCX has a descriptor for shared memory, which would hide a missing notification in these.
add_regression_test(launcher partial_collective 3 ENVIRONMENT DOZE_TRANSPORT=off)
add_regression_test(library partial_collective 3 ENVIRONMENT DOZE_TRANSPORT=off)
add_regression_test(library raw_peer 2 ENVIRONMENT DOZE_TRANSPORT=off)
add_regression_test(launcher last_send 2 ENVIRONMENT DOZE_TRANSPORT=off DOZE_POLICY=sleep)

add_regression_test(launcher held_lock 2 ENVIRONMENT DOZE_TEST_THREADS=1 DOZE_TEST_INTERVAL=10min)
add_regression_test(launcher blocked_threads 2 ENVIRONMENT DOZE_TEST_THREADS=1)
add_regression_test(launcher thread_flush 2 ENVIRONMENT DOZE_TEST_THREADS=1)

# srun and Flux set none of these variables.
set(unset_local_counts -u OMPI_COMM_WORLD_LOCAL_SIZE -u MPI_LOCALNRANKS -u PMI_LOCAL_SIZE)
foreach(mode launcher library)
  add_regression_test(${mode} unknown_local_count 1 PLAIN_RANK ENVIRONMENT ${unset_local_counts})
endforeach()

if(mpi_name MATCHES "Open MPI v5")
  add_regression_test(launcher ucc 2 TRANSPORT ucx
                      ENVIRONMENT OMPI_MCA_coll_ucc_enable=1 OMPI_MCA_coll_ucc_priority=100
                                  UCX_TLS=sm,self DOZE_DOORBELL=off OMPI_COMM_WORLD_LOCAL_SIZE=1)
endif()
