// Intercepts the provider's poll_cq, so that a test controls when doze sees a completion.
#pragma once

#include <functional>

#include <doze/rdma.hpp>

namespace doze::test {

/// Calls `filter` before each poll of the completion queue of `connection`. If it returns false,
/// the queue appears to be empty. Only one hook may exist at a time.
class poll_hook {
 public:
  poll_hook(const rdma::connection& connection, std::function<bool()> filter)
      : queue_(connection.native_handle()->qp->recv_cq),
        original_poll_(queue_->context->ops.poll_cq),
        filter_(std::move(filter)) {
    active_hook = this;
    queue_->context->ops.poll_cq = [](ibv_cq* queue, int capacity, ibv_wc* entries) {
      if (queue == active_hook->queue_ && !active_hook->filter_()) return 0;
      return active_hook->original_poll_(queue, capacity, entries);
    };
  }
  poll_hook(const poll_hook&) = delete;
  poll_hook& operator=(const poll_hook&) = delete;
  ~poll_hook() { queue_->context->ops.poll_cq = original_poll_; }

 private:
  static inline poll_hook* active_hook = nullptr;

  ibv_cq* queue_;
  decltype(ibv_context_ops::poll_cq) original_poll_;
  std::function<bool()> filter_;
};

/// Hides the completions of `connection` until the result is destroyed.
inline poll_hook hide_completions(const rdma::connection& connection) {
  return {connection, [] { return false; }};
}

}  // namespace doze::test
