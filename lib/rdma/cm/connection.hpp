#pragma once

#include <optional>

#include <doze/rdma/detail/interface.hpp>

#include "rdma/cm/cm_channel.hpp"
#include "rdma/transfer/data_path.hpp"

namespace doze::detail::verbs {

/// The state behind rdma::connection: the rdma_cm handshake, and termination.
class connection_state final : operation_owner, cm_listener {
 public:
  connection_state(completion_poller& owner, const rdma::connection_options& options);
  connection_state(const connection_state&) = delete;
  connection_state& operator=(const connection_state&) = delete;
  ~connection_state();

  /// Takes ownership of a peer's request and its identifier. On an error, it rejects the request.
  /// It requires exclusive access.
  error_code adopt_request(cm_event request, const rdma::connection_options& options);

  // These acquire the poller's lock.
  void start_operation(control_op& op);
  void start_operation(work_op& op);
  void reject(std::span<const std::byte> private_data);
  void lock_and_close();
  [[nodiscard]] connection_info get_info();

 private:
  enum class state : unsigned char {
    unconnected,
    resolving,
    resolved,
    connecting,  ///< The request has been sent.
    requested,   ///< A peer's request awaits async_accept() or reject().
    accepting,   ///< The response to it has been sent.
    established,
    closed,
  };

  void on_cm_event(cm_event& event) override;
  void cancel(rdma_op& op, cancellation type) override;
  void close() noexcept override { terminate(make_aborted_error()); }

  static constexpr bool is_valid_transition(state from, state to) noexcept;
  void set_state(state next) noexcept;
  [[nodiscard]] error_code make_state_error(const char* expected_states) const noexcept;
  [[nodiscard]] error_code validate_state(control_kind kind) const noexcept;
  [[nodiscard]] error_code validate_private_data(std::size_t size, std::size_t infiniband_limit,
                                                 std::size_t reserved_size = 0) const noexcept;

  void advance_handshake(cm_event& event);
  void resolve_address(sockaddr_storage peer_address);
  void create_data_path();
  void send_handshake_message();
  void establish(cm_event& event);
  void complete_handshake(error_code error) noexcept;
  void terminate(error_code cause) noexcept;

  completion_poller& poller_;
  rdma::connection_options options_;
  // Destruction order matters: the queues, then the identifier, then its channel.
  std::shared_ptr<cm_channel> channel_;
  unique_cm_id id_;
  std::unique_ptr<data_path> data_path_;

  state state_ = state::unconnected;
  bool is_awaiting_response_ = false;  // rdma_connect succeeded, and no event has followed.
  control_op* handshake_op_ = nullptr;
  operation_list<control_op> disconnect_waiters_;
  std::vector<std::byte> peer_data_;
  // The limits on outstanding reads and atomics: from the peer, and to the peer.
  std::uint8_t responder_resources_ = rdma_tuning::max_outstanding_reads;
  std::uint8_t initiator_depth_ = rdma_tuning::max_outstanding_reads;
  error_code failure_;
};

}  // namespace doze::detail::verbs
