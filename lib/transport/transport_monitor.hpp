#pragma once

#include <cstdint>

#include "os/poller.hpp"
#include "transport/transport.hpp"

namespace doze::detail {

enum class transport_state : unsigned char {
  absent,       ///< No descriptor signals traffic from other hosts, and MPI polls no socket.
  unmonitored,  ///< The same, but MPI polls sockets, so even a local message may arrive late.
  armed,
  busy,    ///< MPI had traffic, so it must be polled again.
  faulty,  ///< The descriptors stay busy or readable, with no progress.
};

/// Adds the MPI library's own descriptors to one poller.
class transport_monitor {
 public:
  explicit transport_monitor(poller& owner) noexcept
      : registration_(owner, &wake_counters::transport),
        transport_(get_transport_disabled_reason() == nullptr ? &get_linked_transport() : nullptr) {
  }

  /// MPI must poll on this thread between this call and end_arming() or cancel_arming().
  void begin_arming() noexcept;
  /// Does nothing unless this thread is arming.
  void cancel_arming() noexcept;
  /// Lets the descriptors' next event end a sleep. See transport::end_arming().
  transport_state end_arming(bool is_concurrent, time_point now) noexcept;

  /// Whether traffic has ended a sleep since the last call.
  bool consume_traffic() noexcept { return registration_.consume_event(); }

 private:
  epoll_registration registration_;
  transport* transport_;  // Null if the descriptors are not used.
  unsigned busy_arm_count_ = 0;
};

}  // namespace doze::detail
