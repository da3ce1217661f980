doze_library(mpi
  wakeup/collective_notifier.cpp
  wakeup/peer_notifier.cpp
  wakeup/transport_watch.cpp
  progress/comm_info.cpp
  progress/engine.cpp
  progress/environment.cpp
  progress/error_handler.cpp
  progress/mpi_source.cpp
  progress/request_table.cpp
  progress/shutdown.cpp)
target_link_libraries(doze_mpi PUBLIC doze::core MPI::MPI_CXX)
add_subdirectory(ops)
