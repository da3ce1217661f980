# The protocol calls neither MPI nor the kernel, so the tests compile it themselves.
file(GLOB protocol_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/mpi/wakeup/*.cpp)

set(protocol_tests
  wakeup/collectives.cpp
  wakeup/coverage.cpp
  wakeup/messages.cpp
  wakeup/transitions.cpp)
set(simulation_sources
  simulation/program.cpp
  simulation/random_jobs.cpp
  simulation/simulated_rank.cpp
  simulation/toy_mpi.cpp)
set(policy_tests
  activity_detector.cpp
  biased_lock.cpp
  detailed_error.cpp
  poller.cpp
  settings.cpp
  sleep_backoff.cpp
  sleep_log.cpp
  spin_policy.cpp)

add_executable(doze_unit_tests main.cpp)
foreach(group protocol_sources protocol_tests simulation_sources policy_tests)
  target_sources(doze_unit_tests PRIVATE ${${group}})
  set_property(SOURCE ${${group}} PROPERTY UNITY_GROUP ${group})
endforeach()
enable_unity_build(doze_unit_tests 0)
set_target_properties(doze_unit_tests PROPERTIES UNITY_BUILD_MODE GROUP)
target_link_libraries(doze_unit_tests PRIVATE doze_test_support)
target_compile_definitions(doze_unit_tests PRIVATE DOZE_ENABLE_ASSERTIONS)
# GCC reports std::generator's own operator new and operator delete as a mismatched pair.
target_compile_options(doze_unit_tests PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete>)
add_test(NAME unit COMMAND doze_unit_tests)
set_tests_properties(unit PROPERTIES TIMEOUT 300 LABELS unit)

add_test(NAME protocol_model COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/protocol_model/check)
set_tests_properties(protocol_model PROPERTIES TIMEOUT 300)
