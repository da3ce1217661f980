// The state behind rdma::event_monitor.
#include <doze/rdma/detail/interface.hpp>

#include <boost/circular_buffer.hpp>

#include "policy/rdma_tuning.hpp"
#include "rdma/queue/device_event_reader.hpp"

namespace doze::detail::verbs {

class monitor_state final : operation_owner, device_event_listener {
 public:
  monitor_state(completion_poller& owner, ibv_context* context)
      : poller_(owner), reader_(device_event_reader::get_instance(owner, context)) {
    reader_->add_listener(*this);
    poller_.add_owner(*this);
  }
  monitor_state(const monitor_state&) = delete;
  monitor_state& operator=(const monitor_state&) = delete;
  ~monitor_state() {
    close();
    poller_.remove_owner(*this);
    reader_->remove_listener(*this);
  }

  void start_operation(event_op& op) {
    const auto lock = poller_.lock();
    poller_.add_pending(op, *this, "rdma device event");
    waiters_.push_back(op);
    deliver_events();
  }

  void cancel_all() {
    const auto lock = poller_.lock();
    close();
  }

 private:
  void on_device_event(const rdma::device_event& event) override {
    events_.push_back(event);  // Overwrites the oldest event if the buffer is full.
    deliver_events();
  }

  void deliver_events() {
    for (; !waiters_.empty() && !events_.empty(); events_.pop_front()) {
      waiters_.front().event = events_.front();
      poller_.complete(pop_front(waiters_));
    }
  }

  void cancel(rdma_op& op, cancellation /*type*/) override {
    erase_operation(waiters_, op);
    poller_.complete(op, make_aborted_error());
  }

  void close() noexcept override { poller_.complete_all(waiters_, make_aborted_error()); }

  completion_poller& poller_;
  std::shared_ptr<device_event_reader> reader_;
  operation_list<event_op> waiters_;
  boost::circular_buffer<rdma::device_event> events_{rdma_tuning::max_queued_device_events};
};

std::shared_ptr<monitor_state> create_monitor(scheduler& owner, ibv_context* context) {
  if (context == nullptr) throw_error(errc::no_device, "event_monitor: ibv_context is null");
  return completion_poller::create_state<monitor_state>(owner, context);
}

void start_operation(monitor_state& self, event_op& op) { self.start_operation(op); }
void cancel_all(monitor_state& self) { self.cancel_all(); }

}  // namespace doze::detail::verbs
