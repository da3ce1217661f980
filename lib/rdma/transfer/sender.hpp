#pragma once

#include <array>
#include <vector>

#include "policy/rdma_tuning.hpp"
#include "rdma/iwarp/flow_control.hpp"
#include "rdma/queue/queue_pair_state.hpp"

namespace doze::detail::verbs {

/// A connection's send queue, which converts operations to work requests in order.
///
/// An iWARP device completes a send or a write as soon as it is in the local TCP buffer. A read is
/// answered only after the peer has processed everything before it, so the sender posts one, called
/// a *confirmation*, where it must know that the data has arrived.
class sender {
 public:
  /// Slots in addition to `send_depth`, for credit-only frames and for a write's confirmation.
  static constexpr unsigned reserved_slot_count = credit_frame_slot_count + 1;
  static constexpr std::size_t scratch_bytes_per_slot = 8;

  sender(queue_pair_state& queue_pair, const rdma::connection_options& options);

  [[nodiscard]] bool has_pending_operations() const noexcept {
    return !queued_.empty() || !posted_.empty();
  }

  /// Whether async_disconnect has reached the head of the queue, and all data has been delivered.
  [[nodiscard]] bool is_drained() const noexcept { return state_ == state::drained; }

  /// Whether an operation has been reported as successful, and its data may not have arrived.
  [[nodiscard]] bool has_unconfirmed_data() const noexcept {
    return can_confirm_ && reported_sequence_ > confirmed_sequence_;
  }

  /// `probe` is the local destination of confirmations. Both arguments must outlive the sender.
  void enable_flow_control(credit_account& credits, const region_state& probe) noexcept;
  /// Called when the connection is established.
  void open(bool is_connecting_side) noexcept;

  void enqueue(work_op& op) noexcept { queued_.push_back(op); }
  void cancel(work_op& op, cancellation type);
  /// Posts as many queued operations as free slots and credits allow.
  void process_queue() noexcept;
  void on_completion(const ibv_wc& completion) noexcept;

  /// Stops posting operations, and posts a confirmation for those already posted. Call it after
  /// each poll, because the confirmation may have to wait for a free slot.
  void confirm_before_close() noexcept;

  /// The queue pair must no longer be able to access memory.
  void fail_all(error_code error) noexcept;

 private:
  enum class state : unsigned char {
    connecting,      ///< The handshake is in progress; operations are queued.
    awaiting_frame,  ///< With flow control, the accepting side must not send before its peer.
    open,            ///< Operations are posted.
    confirming,      ///< The final confirmation is posted; nothing follows it but credits.
    drained,         ///< Everything that was posted has been delivered.
    closed,          ///< The queue pair is gone; operations fail.
  };

  struct slot {
    work_op* op = nullptr;
    std::uint64_t sequence = 0;  // The position of its work request in the send queue, from 1.
    bool completes_operation = false;
    bool is_read = false;
  };

  struct chain_entry {
    ibv_send_wr request;
    std::array<ibv_sge, 2> entries;
  };

  static constexpr bool is_valid_transition(state from, state to) noexcept;
  void set_state(state next) noexcept;

  [[nodiscard]] bool has_free_slot() const noexcept {
    return free_slots_.size() > reserved_slot_count;
  }

  // These append work requests to the chain, which post_chain() passes to the device.
  bool append_operation(work_op& op) noexcept;
  void append_disconnect(work_op& op) noexcept;
  void append_unfragmented(work_op& op) noexcept;
  void append_next_fragment(work_op& op) noexcept;
  void append_confirmation(work_op* op) noexcept;
  ibv_send_wr& append_frame(work_op* op, frame_type type) noexcept;
  ibv_send_wr& append_request(ibv_wr_opcode opcode, work_op* op, bool completes_operation) noexcept;
  void set_inline_if_small(ibv_send_wr& request, std::size_t byte_count) const noexcept;
  void post_chain() noexcept;

  queue_pair_state& queue_pair_;
  credit_account* credits_ = nullptr;  // Null without flow control.
  const region_state* probe_ = nullptr;
  state state_ = state::connecting;
  const bool confirm_writes_;
  bool can_confirm_ = false;  // The device is iWARP, and the peer accepts reads.

  operation_list<work_op> queued_;  // Only the first can be partially posted.
  operation_list<work_op> posted_;
  // Soft-iWARP completes a send before an earlier read, so slots are released in any order.
  std::vector<slot> slots_;
  std::vector<std::uint32_t> free_slots_;
  std::array<chain_entry, rdma_tuning::max_chained_work_requests> chain_{};
  std::size_t chain_length_ = 0;

  std::uint64_t posted_sequence_ = 0;     // The last work request.
  std::uint64_t reported_sequence_ = 0;   // The last one whose operation succeeded.
  std::uint64_t confirmed_sequence_ = 0;  // The last completed read.
};

}  // namespace doze::detail::verbs
