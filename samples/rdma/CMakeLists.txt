add_executable(doze_adopt_queue adopt_queue.cpp)
target_link_libraries(doze_adopt_queue PRIVATE doze::rdma)

if(DOZE_MPI)
  add_executable(doze_key_value key_value.cpp)
  target_link_libraries(doze_key_value PRIVATE doze::mpi doze::rdma)
endif()
