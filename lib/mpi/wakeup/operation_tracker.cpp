#include "mpi/wakeup/operation_tracker.hpp"

#include <algorithm>

#include "os/assert.hpp"
#include "policy/tuning.hpp"

namespace doze::detail {
namespace {

void decrement(auto& count) noexcept {
  DOZE_ASSERT(count > 0);
  --count;
}

bool may_hold_buffers(const rank_group& group) noexcept {
  return group.may_hold_buffers || group.collective_count != 0;
}

bool has_operation(const rank_group& group) noexcept {
  return group.wildcard_count + group.collective_count + group.one_sided_count != 0;
}

}  // namespace

operation_tracker::operation_tracker(const shared_segment& segment, int world_rank,
                                     int local_rank_count)
    : segment_(segment),
      world_rank_(world_rank),
      local_rank_count_(local_rank_count),
      self_(segment.find_slot(world_rank)),
      peers_(
          static_cast<peer_state*>(std::calloc(segment.directory.size() + 1, sizeof(peer_state))),
          std::free),
      world_(std::make_shared<rank_group>(std::vector<int>{}, std::vector<int>{}, false)),
      group_limit_(tuning::max_inactive_groups) {
  if (!peers_) throw std::bad_alloc{};
  for (auto* list : {&active_peers_, &destinations_, &unconnected_}) {
    list->reserve(segment.directory.size() + 1);
  }
  groups_.reserve(group_limit_);
}

peer_state& operation_tracker::get_peer(int world_rank) const noexcept {
  // A foreign rank is negative.
  return peers_[std::min(static_cast<std::size_t>(world_rank), segment_.directory.size())];
}

peer_state& operation_tracker::activate_peer(int world_rank) noexcept {
  peer_state& peer = get_peer(world_rank);
  if (!std::exchange(peer.is_listed, true)) {
    active_peers_.push_back(&peer);
    find_slot(peer);
  }
  return peer;
}

/// Messages may have been sent before the peer joined.
[[gnu::noinline]] void operation_tracker::find_slot(peer_state& peer) noexcept {
  if (peer.slot != no_slot) return;
  peer.slot = segment_.find_slot(static_cast<int>(&peer - peers_.get()));
  if (peer.slot == no_slot) return;
  segment_.slots[self_].received_counts[peer.slot] = peer.received_count;
  segment_.slots[peer.slot].sent_counts[self_] = peer.sent_count;
  if (peer.sent_count != 0 && peer.slot != self_ && !std::exchange(peer.has_new_message, true)) {
    destinations_.push_back(&peer);
  }
}

[[gnu::noinline]] void operation_tracker::find_new_slots() noexcept {
  known_joined_count_ = segment_.header->joined_count.load();
  for (slot_id id = 1; id <= segment_.get_last_slot(); ++id) {
    const int world_rank = segment_.slots[id].world_rank;
    if (segment_.find_slot(world_rank) == id) find_slot(activate_peer(world_rank));
  }
}

rank_group& operation_tracker::activate_group(rank_group& group) noexcept {
  if (!group.is_listed) {
    if (groups_.size() >= group_limit_) {
      std::erase_if(groups_, [this](const auto& listed) {
        listed->is_listed = has_operation(*listed) || listed->last_flush == flush_index_;
        return !listed->is_listed;
      });
      group_limit_ = 2 * groups_.size() + tuning::max_inactive_groups;
    }
    groups_.push_back(group.shared_from_this());
    group.is_listed = true;
  }
  return group;
}

void operation_tracker::count_message(peer_state& peer) noexcept {
  if (peer.slot == self_) return;
  if (peer.sent_count++ == 0 && peer.received_count == 0) {
    unconnected_.push_back(&peer);
    has_first_send_ = true;
  }
  if (peer.slot == no_slot) {
    has_remote_send_ = true;
  } else {
    segment_.slots[peer.slot].sent_counts[self_].store(peer.sent_count, std::memory_order_release);
  }
}

void operation_tracker::add(const shared_operation& operation) noexcept {
  const bool has_peer = operation.peer != shared_operation::any_member;
  switch (operation.type) {
    case operation_type::local: break;
    case operation_type::one_sided:
    case operation_type::send: {
      ++outgoing_count_;
      const bool is_send = operation.type == operation_type::send;
      one_sided_count_ += is_send ? 0 : 1;
      pending_byte_count_ += operation.byte_count;
      has_new_send_ = true;
      if (!has_peer) {
        ++activate_group(*operation.group).one_sided_count;
        break;
      }
      peer_state& peer = activate_peer(operation.peer);
      ++peer.outgoing_count;
      if (is_send) count_message(peer);
      if (peer.slot != no_slot && peer.slot != self_ &&
          !std::exchange(peer.has_new_message, true)) {
        destinations_.push_back(&peer);
      }
      break;
    }
    case operation_type::receive:
    case operation_type::probe:
      if (has_peer) {
        ++activate_peer(operation.peer).incoming_count;
      } else {
        ++wildcard_count_;
        ++activate_group(*operation.group).wildcard_count;
      }
      break;
    case operation_type::collective: {
      rank_group& group = activate_group(*operation.group);
      ++collective_count_;
      ++group.collective_count;
      group.refresh(segment_, self_);
      if (group.enter(operation, world_rank_)) group.has_new_arrival = true;
      break;
    }
    case operation_type::passive_target: ++passive_target_count_; break;
    case operation_type::unnotified: ++unnotified_count_; break;
  }
}

void operation_tracker::remove(const shared_operation& operation, bool has_succeeded,
                               int source) noexcept {
  const bool has_peer = operation.peer != shared_operation::any_member;
  rank_group* const group = operation.group;
  switch (operation.type) {
    case operation_type::local: break;
    case operation_type::one_sided:
    case operation_type::send:
      decrement(outgoing_count_);
      if (operation.type == operation_type::one_sided) decrement(one_sided_count_);
      pending_byte_count_ -= operation.byte_count;
      if (has_peer) {
        decrement(get_peer(operation.peer).outgoing_count);
        get_peer(operation.peer).last_flush = flush_index_;
      } else {
        decrement(group->one_sided_count);
        group->may_hold_buffers = true;
      }
      break;
    case operation_type::receive:
    case operation_type::probe:
      if (has_peer) {
        decrement(get_peer(operation.peer).incoming_count);
        get_peer(operation.peer).last_flush = flush_index_;
      } else {
        decrement(wildcard_count_);
        decrement(group->wildcard_count);
        if (source == shared_operation::any_member) last_wildcard_flush_ = flush_index_;
      }
      if (source != shared_operation::any_member && operation.type == operation_type::receive) {
        peer_state& sender = activate_peer(source);
        ++sender.received_count;
        sender.last_flush = flush_index_;
        segment_.slots[self_].received_counts[sender.slot].store(sender.received_count,
                                                                 std::memory_order_relaxed);
      }
      break;
    case operation_type::collective:
      decrement(collective_count_);
      decrement(group->collective_count);
      group->last_flush = flush_index_;
      if (operation.dependency < collective_dependency::all_members) group->may_hold_buffers = true;
      group->complete(has_succeeded ? operation : shared_operation{}, segment_);
      break;
    case operation_type::passive_target: decrement(passive_target_count_); break;
    case operation_type::unnotified: decrement(unnotified_count_); break;
  }
}

bool operation_tracker::is_unconfirmed(const peer_state& peer) const noexcept {
  return peer.slot != no_slot && peer.slot != self_ &&
         segment_.slots[peer.slot].received_counts[self_].load() != peer.sent_count;
}

bool operation_tracker::has_unreceived(slot_id sender) const noexcept {
  const slot& own = segment_.slots[self_];
  return sender != no_slot && sender != self_ &&
         own.sent_counts[sender].load() != own.received_counts[sender].load();
}

bool operation_tracker::shares_operation_with(slot_id peer) const noexcept {
  const peer_state& state = get_peer(segment_.slots[peer].world_rank);
  return state.outgoing_count + state.incoming_count != 0 || state.last_flush == flush_index_ ||
         is_unconfirmed(state) ||
         ((wildcard_count_ != 0 || last_wildcard_flush_ == flush_index_) && has_unreceived(peer));
}

void operation_tracker::remove_inactive() noexcept {
  std::erase_if(active_peers_, [this](peer_state* peer) {
    peer->is_listed = peer->outgoing_count + peer->incoming_count != 0 || is_unconfirmed(*peer);
    return !peer->is_listed;
  });
}

// A gated member leaves the others' messages in its queue. Those may hold buffers that their
// senders need for something else, so the gate applies only if there is nothing else.
bool operation_tracker::is_gated(rank_group& group) noexcept {
  return collective_count_ == 1 && group.collective_count == 1 && outgoing_count_ == 0 &&
         !group.is_gate_open(segment_);
}

std::uint32_t operation_tracker::get_wait_bits() noexcept {
  std::uint32_t bits = one_sided_count_ != 0 ? slot::in_one_sided : 0U;
  for_each_active_group([&](rank_group& group) {
    if (group.collective_count != 0)
      bits |= is_gated(group) ? slot::awaits_arrival : slot::in_collective;
  });
  return bits;
}

void operation_tracker::list_dependencies(std::vector<slot_id>& result, bool recalls_buffers,
                                          bool includes_all_senders) noexcept {
  remove_inactive();
  result.clear();
  const bool is_blocked = may_be_blocked(recalls_buffers);
  has_incoming_dependency_ = false;
  // Each is listed once, so the result stays within the capacity that the caller has reserved.
  std::array<bool, max_slots> is_listed{};
  is_listed[no_slot] = is_listed[self_] = true;
  const auto add_dependency = [&](slot_id peer) {
    if (!std::exchange(is_listed[peer], true)) result.push_back(peer);
  };
  const auto add_sender = [&](slot_id peer) {
    if (!has_unreceived(peer)) return;
    add_dependency(peer);
    has_incoming_dependency_ = true;
  };
  for (slot_id id = 1; includes_all_senders && id <= segment_.get_last_slot(); ++id) add_sender(id);
  for (const peer_state* peer : active_peers_) {
    if (peer->outgoing_count != 0 || (is_blocked && is_unconfirmed(*peer))) {
      add_dependency(peer->slot);
    }
    if (peer->incoming_count != 0) add_sender(peer->slot);
  }
  for (const auto& group : groups_) {
    const bool is_recalled = recalls_buffers && is_blocked && may_hold_buffers(*group);
    if (!has_operation(*group) && !is_recalled) continue;
    group->refresh(segment_, self_);
    if (is_recalled || group->one_sided_count != 0 ||
        (group->collective_count != 0 && !is_gated(*group))) {
      std::ranges::for_each(group->get_local_members(), add_dependency);
    }
    if (group->wildcard_count != 0) std::ranges::for_each(group->get_local_members(), add_sender);
  }
}

bool operation_tracker::may_need_buffers() noexcept {
  return outgoing_count_ != 0 || (get_wait_bits() & slot::in_collective) != 0;
}

bool operation_tracker::may_be_blocked(bool counts_replies) noexcept {
  return may_need_buffers() || (counts_replies && has_waiting_peer_);
}

bool operation_tracker::has_buffers_to_recall() noexcept {
  if (has_waiting_peer_ &&
      ((get_wait_bits() & slot::awaits_arrival) != 0 || has_unconfirmed_sends())) {
    return true;
  }
  return may_be_blocked(true) &&
         std::ranges::any_of(groups_, [](const auto& group) { return group->may_hold_buffers; });
}

void operation_tracker::forget_recalled_buffers() noexcept {
  has_waiting_peer_ = false;
  for (const auto& group : groups_) group->may_hold_buffers = false;
}

bool operation_tracker::knows_all_local_ranks() const noexcept {
  const std::size_t joined_count = segment_.header->joined_count.load();
  return joined_count == segment_.directory.size() ||
         (local_rank_count_ > 0 && joined_count >= static_cast<std::size_t>(local_rank_count_));
}

// A local rank that is not in the segment may use MPI's shared memory, which has no descriptor. A
// foreign rank may be local too.
bool operation_tracker::is_covered(rank_group& group, bool is_transport_armed) noexcept {
  const bool hears_absent_ranks = is_transport_armed && knows_all_local_ranks();
  group.refresh(segment_, self_);
  return !group.has_foreign_members() && (!group.has_absent_members() || hears_absent_ranks) &&
         std::ranges::all_of(group.get_local_members(),
                             [this](slot_id id) { return segment_.slots[id].is_notifying.load(); });
}

bool operation_tracker::is_job_covered(bool is_transport_armed) noexcept {
  return is_covered(*world_, is_transport_armed);
}

bool operation_tracker::is_covered(bool is_transport_armed) noexcept {
  if (unnotified_count_ != 0) return false;
  if (passive_target_count_ != 0 && !is_job_covered(is_transport_armed)) return false;
  const bool hears_absent_ranks = is_transport_armed && knows_all_local_ranks();
  const auto is_peer_covered = [&](peer_state* peer) {
    if (peer->outgoing_count + peer->incoming_count == 0) return true;
    find_slot(*peer);
    if (peer->slot != no_slot) return segment_.slots[peer->slot].is_notifying.load();
    return hears_absent_ranks && peer != &get_peer(shared_operation::foreign_rank);
  };
  return std::ranges::all_of(active_peers_, is_peer_covered) &&
         std::ranges::all_of(groups_, [&](const auto& group) {
           return !has_operation(*group) || is_covered(*group, is_transport_armed);
         });
}

bool operation_tracker::has_unconfirmed_sends() noexcept {
  remove_inactive();
  return std::ranges::any_of(active_peers_,
                             [this](const peer_state* peer) { return is_unconfirmed(*peer); });
}

bool operation_tracker::is_connected(slot_id peer) const noexcept {
  return segment_.slots[self_].received_counts[peer].load() != 0 ||
         segment_.slots[peer].received_counts[self_].load() != 0;
}

bool operation_tracker::has_unconnected_peers() noexcept {
  std::erase_if(unconnected_, [this](const peer_state* peer) {
    return peer->received_count != 0 || (peer->slot != no_slot && is_connected(peer->slot));
  });
  return !unconnected_.empty();
}

std::uint32_t operation_tracker::get_announced_count() const noexcept {
  std::uint32_t count = 0;
  for (slot_id id = 1; id <= segment_.get_last_slot(); ++id) {
    count += segment_.slots[self_].sent_counts[id].load(std::memory_order_relaxed);
  }
  return count;
}

}  // namespace doze::detail
