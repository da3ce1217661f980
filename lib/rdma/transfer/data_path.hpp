#pragma once

#include <functional>

#include "rdma/iwarp/abandoned_connects.hpp"
#include "rdma/queue/polled_queue.hpp"
#include "rdma/transfer/receiver.hpp"
#include "rdma/transfer/sender.hpp"

namespace doze::detail::verbs {

/// A connection's queue pair and completion queue, and the transfers on them. Construction and
/// destruction need exclusive access; the other functions need the poller's lock.
class data_path final : public polled_queue, operation_owner {
 public:
  /// `on_terminated` is called when no more transfers are possible. The owner must then call
  /// stop(), either immediately or when rdma_cm reports the cause.
  data_path(completion_poller& owner, rdma_cm_id& id, std::shared_ptr<device_state> device,
            const rdma::connection_options& options, std::function<void(error_code)> on_terminated);
  ~data_path();

  [[nodiscard]] const device_state& get_device() const noexcept { return *device_; }
  [[nodiscard]] ibv_qp* get_queue_pair() const noexcept { return queue_pair_.native; }
  [[nodiscard]] bool is_flow_controlled() const noexcept { return credits_.has_value(); }
  /// The first recorded cause of termination, which may precede stop().
  [[nodiscard]] error_code get_failure() const noexcept { return queue_pair_.failure; }

  /// Empty unless the device is iWARP and the options enable flow control.
  [[nodiscard]] const std::optional<flow_control_offer>& get_offer() const noexcept {
    return offer_;
  }

  // Exactly one of these two must be called before open().
  void disable_flow_control();
  /// Throws system_error.
  void enable_flow_control(flow_control_offer peer_offer, bool is_connecting_side);

  /// Starts outgoing transfers. Called when the connection is established.
  void open(bool is_connecting_side);

  void start_operation(work_op& op);

  /// Completes what has finished, disconnects, destroys the queue pair, and fails the remaining
  /// operations. On iWARP it first blocks until the peer has the data of all successful operations.
  void stop(error_code cause) noexcept;
  /// Fails the pending operations without disconnecting, and transfers ownership of the queue pair
  /// and of `id` to the result. For an iWARP connection request that has no response yet.
  abandoned_connect abandon_connect(error_code cause, unique_cm_id id) noexcept;

 private:
  [[nodiscard]] bool has_pending_operations() const noexcept override {
    return sender_.has_pending_operations() || receiver_.has_pending_operations();
  }
  bool poll(unsigned max_attempts) override;
  void on_failure(error_code cause) override { on_terminated_(cause); }
  void on_device_event(const rdma::device_event& event) override;
  void cancel(rdma_op& op, cancellation type) override;
  void close() noexcept override { on_terminated_(make_aborted_error()); }

  void create_queue_pair(const rdma::connection_options& options);
  [[nodiscard]] error_code validate_request(const work_request& request) const noexcept;
  bool process_completions(unsigned max_attempts = 1) noexcept;
  void drain_completions() noexcept;
  void process_queues() noexcept;
  void wait_for_delivery() noexcept;
  void enter_error_state() noexcept;
  void fail_pending_operations() noexcept;

  rdma_cm_id& id_;
  std::shared_ptr<device_state> device_;
  std::function<void(error_code)> on_terminated_;
  std::chrono::milliseconds linger_timeout_;
  std::size_t max_message_size_ = 0;
  queue_pair_state queue_pair_;
  std::optional<flow_control_offer> offer_;
  std::optional<region_state> probe_;      // Engaged if flow control is offered.
  std::optional<credit_account> credits_;  // Engaged if the peer has agreed to it.
  sender sender_;
  receiver receiver_;
};

}  // namespace doze::detail::verbs
