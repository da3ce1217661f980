// The state behind rdma::acceptor.
#include <deque>
#include <stdexcept>

#include "rdma/cm/connection.hpp"
#include "rdma/cm/connection_options.hpp"

namespace doze::detail::verbs {

class acceptor_state final : operation_owner, cm_listener {
 public:
  acceptor_state(completion_poller& owner, sockaddr_storage local_address,
                 const rdma::connection_options& options, int backlog)
      : poller_(owner),
        options_(options),
        backlog_(static_cast<std::size_t>(backlog)),
        channel_(cm_channel::get_instance(owner)),
        id_(channel_->create_id(*this)) {
    if (rdma_bind_addr(id_.get(), reinterpret_cast<sockaddr*>(&local_address)) != 0 ||
        rdma_listen(id_.get(), backlog) != 0) {
      const error_code error = convert_errno(errno);
      throw_error(error, "acceptor: cannot listen on " + format_address(local_address));
    }
    poller_.add_owner(*this);
  }
  acceptor_state(const acceptor_state&) = delete;
  acceptor_state& operator=(const acceptor_state&) = delete;
  ~acceptor_state() {
    close();
    poller_.remove_owner(*this);
  }

  [[nodiscard]] rdma_cm_id* native_handle() const noexcept { return id_.get(); }

  void start_operation(accept_op& op) {
    const completion_poller::exclusive_access access{poller_};
    if (!id_) {
      return poller_.complete(
          op, make_error(errc::wrong_state, "acceptor state is 'closed', expected 'listening'"));
    }
    poller_.add_pending(op, *this, "rdma connection request");
    waiters_.push_back(op);
    deliver_requests();
  }

  void cancel_all() {
    const auto lock = poller_.lock();
    poller_.complete_all(waiters_, make_aborted_error());
  }

  void lock_and_close() {
    const auto lock = poller_.lock();
    close();
  }

 private:
  static void reject_request(rdma_cm_id* id) noexcept {
    rdma_reject(id, nullptr, 0);
    rdma_destroy_id(id);
  }

  void on_cm_event(cm_event& event) override {
    if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
      if (requests_.size() == backlog_) return reject_request(event.id);
      requests_.push_back(std::move(event));
      deliver_requests();
    } else if (event.id != id_.get()) {
      // The peer has cancelled a request that is still in the backlog.
      std::erase_if(requests_, [&](const cm_event& request) { return request.id == event.id; });
      rdma_destroy_id(event.id);
    } else if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
      poller_.complete_all(waiters_, errc::device_failed);
      close();
    }
  }

  void deliver_requests() {
    for (; !waiters_.empty() && !requests_.empty(); requests_.pop_front()) {
      accept_op& op = pop_front(waiters_);
      poller_.complete(op, op.target->adopt_request(std::move(requests_.front()), options_));
    }
  }

  void cancel(rdma_op& op, cancellation /*type*/) override {
    erase_operation(waiters_, op);
    poller_.complete(op, make_aborted_error());
  }

  void close() noexcept override {
    poller_.complete_all(waiters_, make_aborted_error());
    for (; !requests_.empty(); requests_.pop_front()) reject_request(requests_.front().id);
    id_.reset();
  }

  completion_poller& poller_;
  rdma::connection_options options_;
  std::size_t backlog_;
  std::shared_ptr<cm_channel> channel_;
  unique_cm_id id_;
  std::deque<cm_event> requests_;
  operation_list<accept_op> waiters_;
};

std::shared_ptr<acceptor_state> create_acceptor(scheduler& owner, sockaddr_storage local_address,
                                                const rdma::connection_options& options,
                                                int backlog) {
  validate_options(options, "acceptor");
  if (backlog < 1) {
    throw std::invalid_argument(
        std::format("acceptor: backlog is {}, expected at least 1", backlog));
  }
  return completion_poller::create_state<acceptor_state>(owner, local_address, options, backlog);
}

rdma_cm_id* get_native_handle(const acceptor_state& self) noexcept { return self.native_handle(); }
void start_operation(acceptor_state& self, accept_op& op) { self.start_operation(op); }
void cancel_all(acceptor_state& self) { self.cancel_all(); }
void close(acceptor_state& self) { self.lock_and_close(); }

}  // namespace doze::detail::verbs
