#pragma once

#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

#include "ipc/shared_segment.hpp"
#include "mpi/wakeup/rank_group.hpp"
#include "os/time.hpp"

namespace doze::detail {

/// What this process shares with one other rank. All zeros is the initial state.
struct peer_state {
  std::uint32_t sent_count;  ///< Messages since start-up.
  std::uint32_t received_count;
  std::uint32_t outgoing_count;  ///< Pending sends and one-sided accesses.
  std::uint32_t incoming_count;  ///< Pending receives and probes that name it.
  std::uint32_t last_flush;      ///< The flush that follows the end of its last operation.
  slot_id slot;
  bool is_listed;
  bool has_new_message;  ///< It must be notified at the next flush.
};

/// Counts this process's pending operations by peer and by group, so that no step of the protocol
/// depends on their number.
class operation_tracker {
 public:
  /// `local_rank_count` is 0 if it is unknown.
  operation_tracker(const shared_segment& segment, int world_rank, int local_rank_count);

  /// Running out of memory for a new group ends the process.
  void add(const shared_operation& operation) noexcept;
  /// `source` is the world rank of a received message, or any_member if none was received.
  void remove(const shared_operation& operation, bool has_succeeded, int source) noexcept;

  /// Calls `function(slot_id)` for each destination of a message since the last call, and starts
  /// the next flush. Notices processes that have joined meanwhile.
  template <class Function>
  void end_flush(Function function) noexcept {
    if (segment_.header->joined_count.load(std::memory_order_relaxed) != known_joined_count_) {
      find_new_slots();
    }
    for (peer_state* peer : destinations_) {
      peer->has_new_message = false;
      function(peer->slot);
    }
    destinations_.clear();
    ++flush_index_;
  }

  /// Whether an operation with `peer` is pending, or has ended since the last flush.
  [[nodiscard]] bool shares_operation_with(slot_id peer) const noexcept;

  /// Calls `function(rank_group&)` for each group with a collective or a one-sided synchronization
  /// that is pending, or has ended since the last flush.
  template <class Function>
  void for_each_active_group(Function function) noexcept {
    for (const auto& group : groups_) {
      if (group->collective_count + group->one_sided_count == 0 &&
          group->last_flush != flush_index_) {
        continue;
      }
      group->refresh(segment_, self_);
      function(*group);
    }
  }

  /// Whether the arrival gate keeps the pending collective from needing notifications.
  [[nodiscard]] bool is_gated(rank_group& group) noexcept;
  /// The bits of slot::state that say what the process would sleep in.
  [[nodiscard]] std::uint32_t get_wait_bits() noexcept;

  /// Replaces `result` with the local peers whose MPI may have to run before a pending operation
  /// can complete. With `recalls_buffers` that includes all whose queues may hold this rank's data,
  /// and with `includes_all_senders` all that have sent a message which has not been received.
  void list_dependencies(std::vector<slot_id>& result, bool recalls_buffers,
                         bool includes_all_senders = false) noexcept;
  /// Whether list_dependencies() would list more with `recalls_buffers`.
  [[nodiscard]] bool has_buffers_to_recall() noexcept;
  void forget_recalled_buffers() noexcept;
  /// A peer waits for this process's MPI, which may need a buffer for its reply.
  void set_has_waiting_peer(bool value) noexcept { has_waiting_peer_ = value; }
  [[nodiscard]] bool has_waiting_peer() const noexcept { return has_waiting_peer_; }

  /// Whether each rank that can advance a pending operation notifies, or sends through a transport
  /// that `is_transport_armed`.
  [[nodiscard]] bool is_covered(bool is_transport_armed) noexcept;
  /// The same for every rank of the job.
  [[nodiscard]] bool is_job_covered(bool is_transport_armed) noexcept;
  /// Whether all of the job's ranks on this host are known to be in the segment.
  [[nodiscard]] bool knows_all_local_ranks() const noexcept;

  /// Whether a local peer has not received all messages that were sent to it.
  [[nodiscard]] bool has_unconfirmed_sends() noexcept;
  /// Whether no message has yet been exchanged with some rank that one was sent to.
  [[nodiscard]] bool has_unconnected_peers() noexcept;
  [[nodiscard]] bool is_connected(slot_id peer) const noexcept;
  /// The messages that local peers have sent to this process since start-up.
  [[nodiscard]] std::uint32_t get_announced_count() const noexcept;

  // Each says whether it has happened since the last call.
  bool consume_first_send() noexcept { return std::exchange(has_first_send_, false); }
  bool consume_remote_send() noexcept { return std::exchange(has_remote_send_, false); }
  /// Returns the bytes of all pending sends if one is new, and otherwise 0.
  std::size_t consume_new_send_bytes() noexcept {
    return std::exchange(has_new_send_, false) ? pending_byte_count_ : 0;
  }
  /// Stops has_unconnected_peers() from reporting the peers so far.
  void forget_unconnected_peers() noexcept { unconnected_.clear(); }

  /// Whether an operation is pending for which MPI may send without reporting an event.
  [[nodiscard]] bool has_outgoing() const noexcept {
    return outgoing_count_ + collective_count_ != 0;
  }
  [[nodiscard]] bool has_incoming_dependency() const noexcept { return has_incoming_dependency_; }
  [[nodiscard]] bool has_group_operation() const noexcept {
    return collective_count_ + one_sided_count_ != 0;
  }

 private:
  peer_state& get_peer(int world_rank) const noexcept;
  peer_state& activate_peer(int world_rank) noexcept;
  rank_group& activate_group(rank_group& group) noexcept;
  void count_message(peer_state& peer) noexcept;
  void find_slot(peer_state& peer) noexcept;
  void find_new_slots() noexcept;
  void remove_inactive() noexcept;
  /// Whether MPI may be unable to send until some peer has emptied its queue.
  [[nodiscard]] bool may_need_buffers() noexcept;
  /// The same, or with `counts_replies`, whether a reply to a waiting peer may need one.
  [[nodiscard]] bool may_be_blocked(bool counts_replies) noexcept;
  [[nodiscard]] bool is_unconfirmed(const peer_state& peer) const noexcept;
  [[nodiscard]] bool has_unreceived(slot_id sender) const noexcept;
  [[nodiscard]] bool is_covered(rank_group& group, bool is_transport_armed) noexcept;

  shared_segment segment_;
  int world_rank_;
  int local_rank_count_;
  slot_id self_;
  // By world rank, and one more for all foreign ranks. Pages that are never used are never mapped.
  std::unique_ptr<peer_state[], decltype(&std::free)> peers_;  // NOLINT(*-c-arrays)
  // These have capacity for every rank.
  std::vector<peer_state*> active_peers_;
  std::vector<peer_state*> destinations_;
  std::vector<peer_state*> unconnected_;
  std::vector<std::shared_ptr<rank_group>> groups_;
  std::shared_ptr<rank_group> world_;
  std::size_t group_limit_;
  std::uint32_t flush_index_ = 1;
  std::uint32_t known_joined_count_ = 0;
  std::uint32_t last_wildcard_flush_ = 0;
  std::size_t pending_byte_count_ = 0;
  unsigned outgoing_count_ = 0;
  unsigned wildcard_count_ = 0;
  unsigned collective_count_ = 0;
  unsigned one_sided_count_ = 0;
  unsigned passive_target_count_ = 0;
  unsigned unnotified_count_ = 0;
  bool has_incoming_dependency_ = false;  // As of list_dependencies().
  bool has_waiting_peer_ = false;
  bool has_first_send_ = false;
  bool has_remote_send_ = false;
  bool has_new_send_ = false;
};

}  // namespace doze::detail
