#pragma once

#include "rdma/native_handles.hpp"

namespace doze::detail::verbs {

/// Waits synchronously for the disconnection of one identifier.
///
/// Soft-iWARP does not flush work that is posted after the peer has disconnected, so only the
/// rdma_cm event shows that it will never complete. The identifier is moved to a private event
/// channel for the lifetime of this object, which leaves other connections' events unread.
class disconnect_detector {
 public:
  /// If no descriptor is available, wait_for_disconnect() only sleeps.
  explicit disconnect_detector(rdma_cm_id& id) noexcept;
  disconnect_detector(const disconnect_detector&) = delete;
  disconnect_detector& operator=(const disconnect_detector&) = delete;
  ~disconnect_detector();

  /// Blocks for at most `timeout`. Returns whether the connection has ended; the event is consumed.
  bool wait_for_disconnect(duration timeout) noexcept;

 private:
  rdma_cm_id& id_;
  rdma_event_channel* original_channel_;
  unique_cm_event_channel private_channel_;
};

}  // namespace doze::detail::verbs
