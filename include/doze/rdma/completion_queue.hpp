#pragma once

#include <span>

#include <doze/rdma/completion_channel.hpp>

namespace doze::rdma {

/// A completion queue whose entries can be awaited. The constructors throw system_error.
///
/// Destroying it aborts its pending operations and acknowledges its events. Destroy the queue pairs
/// that use a queue before the queue, as verbs requires. Any thread may initiate and cancel
/// operations.
class completion_queue : public detail::verbs::io_object<detail::verbs::queue_state> {
 public:
  /// Borrows the application's queue, and its channel if it has one; both must outlive this
  /// object. Without a channel the queue is polled on a timer.
  completion_queue(const executor_type& executor, ibv_cq* native, const queue_options& options = {})
      : io_object(executor) {
    state_ = detail::verbs::borrow_queue(get_scheduler(), native, options);
  }

  /// Creates a queue of at least `capacity` entries on a channel.
  completion_queue(const completion_channel& channel, int capacity,
                   const queue_options& options = {})
      : io_object(channel.get_executor()) {
    state_ =
        detail::verbs::create_queue(get_scheduler(), channel.native_handle(), capacity, options);
  }

  /// Waits until the queue has entries, and moves as many as fit to `entries`. Pending
  /// operations complete in order.
  ///
  /// Completion: `void(error_code, std::size_t count)`. A failed work request is an ordinary
  /// entry: see make_error_code(ibv_wc_status). `entries` is borrowed until the handler runs.
  /// All cancellation types are supported, and no entry is lost.
  /// Errors: errc::queue_overrun and errc::device_failed, once the queue is empty.
  template <class Token = default_token>
  auto async_poll(std::span<ibv_wc> entries, Token&& token = {}) {
    return initiate<detail::verbs::poll_op, void(error_code, std::size_t), Token>("async_poll",
                                                                                  token, entries);
  }

  /// Aborts all pending operations.
  void cancel() {
    if (state_) cancel_all(*state_);
  }

  /// Whether solicited-only arming was requested and is in use.
  [[nodiscard]] bool solicited_only() const noexcept {
    return state_ && detail::verbs::is_solicited_only(*state_);
  }

  [[nodiscard]] ibv_cq* native_handle() const noexcept {
    return state_ ? get_native_handle(*state_) : nullptr;
  }
};

}  // namespace doze::rdma
