include(${PROJECT_SOURCE_DIR}/lib/cmake/doze-rdma-core.cmake)
if(NOT TARGET doze::rdma_core)
  message(FATAL_ERROR "doze::rdma needs libibverbs and librdmacm (on Debian: libibverbs-dev and "
                      "librdmacm-dev). Install them, or configure with -DDOZE_RDMA=OFF.")
endif()
install(FILES ${PROJECT_SOURCE_DIR}/lib/cmake/doze-rdma-core.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/doze)

# Each directory may include only those before it: the top level, queue, iwarp, transfer, cm.
doze_library(rdma
  device.cpp
  errors.cpp
  memory_region.cpp
  cm/acceptor.cpp
  cm/cm_channel.cpp
  cm/connection.cpp
  cm/connection_options.cpp
  cm/queue_pair_transitions.cpp
  iwarp/abandoned_connects.cpp
  iwarp/disconnect_detector.cpp
  iwarp/staging_buffers.cpp
  queue/channel.cpp
  queue/completion_poller.cpp
  queue/completion_queue.cpp
  queue/device_event_reader.cpp
  queue/event_monitor.cpp
  queue/polled_queue.cpp
  transfer/bounce_buffers.cpp
  transfer/data_path.cpp
  transfer/receiver.cpp
  transfer/sender.cpp)
target_link_libraries(doze_rdma PUBLIC doze::core doze::rdma_core)
