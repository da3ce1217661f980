#pragma once

#include <doze/rdma/detail/io_object.hpp>

namespace doze::rdma {

/// One descriptor that signals completions for any number of queues.
///
/// doze reads and acknowledges all its events, on one io_context. Each completion_queue keeps the
/// channel open, so they may be destroyed in any order. The constructors throw system_error.
class completion_channel : public detail::verbs::io_object<detail::verbs::channel_state> {
 public:
  /// Creates a channel on a device.
  completion_channel(const executor_type& executor, ibv_context* context) : io_object(executor) {
    state_ = detail::verbs::create_channel(get_scheduler(), context);
  }

  /// Borrows the application's channel, which is non-blocking while doze uses it.
  completion_channel(const executor_type& executor, ibv_comp_channel* native)
      : io_object(executor) {
    state_ = detail::verbs::borrow_channel(get_scheduler(), native);
  }

  [[nodiscard]] ibv_comp_channel* native_handle() const noexcept {
    return state_ ? get_native_handle(*state_) : nullptr;
  }
};

}  // namespace doze::rdma
