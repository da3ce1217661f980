#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ipc/shared_segment.hpp"
#include "mpi/wakeup/shared_operation.hpp"

namespace doze::detail {

/// The members of one communicator, and this process's operations that concern all of them.
///
/// It also decides the *arrival gate*. No member can complete a collective before the members that
/// it depends on have entered it, so until then the others need not wake each other. Each process
/// counts what it has entered in a group_record. Communicators with equal members share that
/// record, and may be entered in different orders. That can only open the gate early: if this
/// process has completed n collectives and another one is ready, then each member has entered at
/// least n + 1.
class rank_group : public std::enable_shared_from_this<rank_group> {
 public:
  /// Both lists hold world ranks, and are empty for MPI_COMM_WORLD. `peers` is indexed by the rank
  /// in the communicator, and `members` holds both groups of an intercommunicator.
  rank_group(std::vector<int> peers, std::vector<int> members, bool is_intercommunicator);

  /// Returns a world rank, or shared_operation::foreign_rank.
  [[nodiscard]] int get_world_rank(int peer) const noexcept {
    // mpi::request::receive() can be given another communicator than the request's.
    if (!peers_.empty() && peer >= std::ssize(peers_)) return shared_operation::foreign_rank;
    if (peers_.empty()) return peer;
    const int rank = peers_[static_cast<std::size_t>(peer)];
    return rank >= 0 ? rank : shared_operation::foreign_rank;
  }

  /// Finds the members that have joined the segment, if any process has since the last call.
  void refresh(const shared_segment& segment, slot_id self) {
    if (segment.header->joined_count.load() != known_joined_count_) find_members(segment, self);
  }

  // The rest needs refresh().

  /// The other members in the segment. Those after this process come first, so that processes that
  /// wake the same group start at different members.
  [[nodiscard]] const std::vector<slot_id>& get_local_members() const noexcept { return slots_; }
  [[nodiscard]] bool has_absent_members() const noexcept { return slots_.size() + 1 < size_; }
  [[nodiscard]] bool has_foreign_members() const noexcept { return has_foreign_members_; }

  /// Publishes the arrival. Returns whether it may open another member's gate.
  bool enter(const shared_operation& collective, int own_rank) noexcept;
  void complete(const shared_operation& collective, const shared_segment& segment) noexcept;
  /// Whether the members that the last collective entered depends on may all have entered it.
  [[nodiscard]] bool is_gate_open(const shared_segment& segment) noexcept;
  /// Whether `member` has entered a collective that needs all members, and this process has not.
  [[nodiscard]] bool is_ahead(slot& member) const noexcept;

  // The protocol's.
  unsigned wildcard_count = 0;    ///< Pending receives and probes from any source.
  unsigned collective_count = 0;  ///< Pending collectives.
  unsigned one_sided_count = 0;   ///< Pending synchronizations with all members.
  std::uint32_t last_flush = 0;   ///< The flush that follows the end of its last operation.
  bool is_listed = false;
  bool has_new_arrival = false;   ///< Members that wait for an arrival may have to be woken.
  bool may_hold_buffers = false;  ///< A member's queue may hold data of a completed operation.

 private:
  void find_members(const shared_segment& segment, slot_id self);
  [[nodiscard]] group_record* find_record(slot& owner, bool may_insert) const noexcept;

  std::vector<int> peers_;
  std::vector<int> members_;
  std::uint64_t id_;
  std::size_t size_ = 0;
  bool is_intercommunicator_;
  bool has_foreign_members_ = false;
  std::uint32_t known_joined_count_ = 0;
  std::vector<slot_id> slots_;
  std::vector<const group_record*> records_;  // Parallel to slots_. Null until it is found.
  group_record* own_record_ = nullptr;        // Null if the group has no gate.
  collective_dependency gate_ = collective_dependency::none;
  int root_ = 0;
};

}  // namespace doze::detail
