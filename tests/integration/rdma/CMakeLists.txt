add_executable(doze_rdma_tests
  allocation.cpp
  bad_input.cpp
  cancellation.cpp
  conformance.cpp
  delivery.cpp
  handshake.cpp
  main.cpp
  queues.cpp
  scheduling.cpp
  termination.cpp
  transfers.cpp)
target_link_libraries(doze_rdma_tests PRIVATE doze::rdma doze_test_support ${CMAKE_DL_LIBS})
enable_unity_build(doze_rdma_tests 10)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(doze_rdma_tests PRIVATE -O0)

set(programs $<TARGET_FILE:doze_rdma_tests> $<TARGET_FILE:doze_adopt_queue>)
if(DOZE_MPI)
  add_executable(doze_rdma_mpi_tests with_mpi.cpp)
  target_link_libraries(doze_rdma_mpi_tests PRIVATE doze::mpi doze::rdma doze_test_support)
  target_compile_options(doze_rdma_mpi_tests PRIVATE -O0)
  list(APPEND programs
       ${MPIEXEC_EXECUTABLE} $<TARGET_FILE:doze_rdma_mpi_tests> $<TARGET_FILE:doze_key_value>)
endif()

add_test(NAME rdma COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${programs})
set_tests_properties(rdma PROPERTIES TIMEOUT 900 RUN_SERIAL ON)
