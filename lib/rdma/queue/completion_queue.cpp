// The state behind rdma::completion_queue.
#include <doze/rdma/detail/interface.hpp>

#include "rdma/queue/polled_queue.hpp"

namespace doze::detail::verbs {

class queue_state final : public polled_queue, operation_owner {
 public:
  queue_state(completion_poller& owner, ibv_cq* native, const rdma::queue_options& options)
      : polled_queue(owner, native, options) {
    poller_.add_owner(*this);
  }

  queue_state(completion_poller& owner, ibv_comp_channel* event_channel, int capacity,
              const rdma::queue_options& options)
      : polled_queue(owner, channel::borrow(owner, event_channel), capacity, options) {
    poller_.add_owner(*this);
  }

  ~queue_state() {
    close();
    poller_.remove_owner(*this);
  }

  void start_operation(poll_op& op) {
    const auto lock = poller_.lock();
    if (op.entries.empty()) return poller_.complete(op, convert_errno(EINVAL));
    poller_.add_pending(op, *this, "rdma poll");
    waiters_.push_back(op);
    poller_.mark_hot(*this);
  }

  void cancel_all() {
    const auto lock = poller_.lock();
    close();
  }

 private:
  [[nodiscard]] bool has_pending_operations() const noexcept override { return !waiters_.empty(); }

  [[gnu::flatten]] bool poll(unsigned max_attempts) override {
    DOZE_ASSERT(!waiters_.empty());
    poll_op& op = waiters_.front();
    const int count = read_entries(op.entries, max_attempts);
    if (count > 0) {
      op.entry_count = static_cast<std::size_t>(count);
      poller_.complete(pop_front(waiters_));
      return true;
    }
    if (count < 0 && !failure_) failure_ = errc::device_failed;
    if (failure_) poller_.complete_all(waiters_, failure_);
    return false;
  }

  void on_failure(error_code cause) override {
    if (!failure_) failure_ = cause;
    poller_.mark_hot(*this);
  }

  void cancel(rdma_op& op, cancellation /*type*/) override {
    erase_operation(waiters_, op);
    poller_.complete(op, make_aborted_error());
  }

  void close() noexcept override { poller_.complete_all(waiters_, make_aborted_error()); }

  operation_list<poll_op> waiters_;
  error_code failure_;
};

std::shared_ptr<queue_state> create_queue(scheduler& owner, ibv_comp_channel* event_channel,
                                          int capacity, const rdma::queue_options& options) {
  return completion_poller::create_state<queue_state>(owner, event_channel, capacity, options);
}

std::shared_ptr<queue_state> borrow_queue(scheduler& owner, ibv_cq* native,
                                          const rdma::queue_options& options) {
  return completion_poller::create_state<queue_state>(owner, native, options);
}

ibv_cq* get_native_handle(const queue_state& self) noexcept { return self.native_handle(); }
bool is_solicited_only(const queue_state& self) noexcept { return self.is_solicited_only(); }
[[gnu::flatten]] void start_operation(queue_state& self, poll_op& op) { self.start_operation(op); }
void cancel_all(queue_state& self) { self.cancel_all(); }

}  // namespace doze::detail::verbs
