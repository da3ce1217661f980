target_sources(doze_mpi PRIVATE
  agreement.cpp
  collective_checks.cpp
  drain_watch.cpp
  entry_points.cpp
  error.cpp
  join_thread.cpp
  kept_layout.cpp
  persistent.cpp
  send_receive.cpp
  window_checks.cpp)
