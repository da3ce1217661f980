#pragma once

#include <doze/rdma/detail/io_object.hpp>

namespace doze::rdma {

/// Reports a device's asynchronous events: port changes, overruns, failed queue pairs.
/// Every monitor of a device receives every event. Any thread may initiate and cancel operations.
class event_monitor : public detail::verbs::io_object<detail::verbs::monitor_state> {
 public:
  /// The context must outlive the monitor. Throws system_error.
  event_monitor(const executor_type& executor, ibv_context* context) : io_object(executor) {
    state_ = detail::verbs::create_monitor(get_scheduler(), context);
  }

  /// Waits for the next event. While no operation is pending, the newest 256 are retained.
  ///
  /// Completion: `void(error_code, device_event)`.
  /// All cancellation types are supported, and no event is lost.
  template <class Token = default_token>
  auto async_wait(Token&& token = {}) {
    return initiate<detail::verbs::event_op, void(error_code, device_event), Token>("async_wait",
                                                                                    token);
  }

  /// Aborts all pending operations.
  void cancel() {
    if (state_) cancel_all(*state_);
  }
};

}  // namespace doze::rdma
