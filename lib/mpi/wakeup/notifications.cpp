// The part of wakeup_protocol that wakes other ranks. sleep_transitions.cpp has the rest.
#include <algorithm>

#include "mpi/wakeup/wakeup_protocol.hpp"

namespace doze::detail {

wakeup_protocol::wakeup_protocol(wakeup_actions& actions, const shared_segment& segment,
                                 int world_rank, int local_rank_count)
    : actions_(actions),
      segment_(segment),
      self_(segment.find_slot(world_rank)),
      tracker_(segment, world_rank, local_rank_count),
      handshakes_(segment.slots.size()) {
  dependencies_.reserve(segment.slots.size());
  seen_requesters_.reserve(segment.slots.size());
}

void wakeup_protocol::publish_capabilities(bool has_exact_events) noexcept {
  get_own_slot().has_exact_events = has_exact_events_ = has_exact_events;
  get_own_slot().is_notifying = true;
}

void wakeup_protocol::flush(bool has_polled) noexcept {
  slot& own = get_own_slot();
  const bool has_evidence = std::exchange(has_evidence_, false);
  if (has_evidence) {
    own.epoch.store(++epoch_, std::memory_order_release);
    ++version_;
    tracker_.set_has_waiting_peer(false);  // A peer that still waits is notified, and asks again.
  }
  // A peer sets its bits and then polls. So either this sees the bits, or the peer sees what MPI
  // has written.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const std::uint64_t initial_signal_count = signal_count_;
  const bool has_sleepers = sees_sleepers();
  if (has_sleepers) notify_sleepers(has_evidence);
  if (has_sleepers || !own.requesters.empty(segment_.get_last_slot())) {
    serve_peers(has_evidence, has_polled);
  }
  tracker_.end_flush([&](slot_id destination) {
    if (has_sleepers) wake(destination, true);
  });
  // A peer was waiting for an event that only the fallback timeout found.
  if (has_evidence && signal_count_ != initial_signal_count &&
      std::exchange(has_timed_out_, false)) {
    ++unannounced_count_;
  }
}

[[gnu::noinline]] void wakeup_protocol::notify_sleepers(bool has_evidence) noexcept {
  const auto notify_if = [this](slot_id peer, std::uint32_t wait_bits) {
    if ((segment_.slots[peer].state.load() & wait_bits) != 0) wake(peer, true);
  };
  tracker_.for_each_active_group([&](rank_group& group) {
    std::uint32_t wait_bits = has_evidence ? slot::in_collective : 0U;
    if (has_evidence && group.one_sided_count != 0) wait_bits |= slot::asleep;
    if (std::exchange(group.has_new_arrival, false) && !tracker_.is_gated(group)) {
      wait_bits |= slot::awaits_arrival;
    }
    if (wait_bits == 0) return;
    for (const slot_id member : group.get_local_members()) {
      slot& other = segment_.slots[member];
      const bool awaits_later_arrival =
          (wait_bits & other.state.load() & slot::awaits_arrival) != 0 && group.is_ahead(other);
      notify_if(member, awaits_later_arrival ? wait_bits & ~slot::awaits_arrival : wait_bits);
    }
  });
  // Any rank's event or call may release a lock or end an epoch, even with no operation of its own.
  if (!has_evidence || segment_.header->one_sided_sleeper_count.load() == 0) return;
  for (slot_id peer = 1; peer <= segment_.get_last_slot(); ++peer) {
    if (peer != self_) notify_if(peer, slot::in_one_sided);
  }
}

[[gnu::noinline]] void wakeup_protocol::serve_peers(bool has_evidence, bool has_polled) noexcept {
  slot& own = get_own_slot();
  const slot_id last_slot = segment_.get_last_slot();
  if (has_evidence) {
    own.dependents.for_each(last_slot, [&](slot_id peer) {
      if (!tracker_.shares_operation_with(peer)) return;
      own.dependents.erase(peer);
      wake(peer, true);
    });
  }
  if (!has_polled) return;
  // A request is fulfilled by a poll that began after it. Any poll may have sent the requester's
  // data, so the requester is also woken when its request is first seen.
  for (const slot_id peer : seen_requesters_) {
    own.requesters.erase(peer);
    tracker_.set_has_waiting_peer(true);
    wake(peer, false);
  }
  seen_requesters_.clear();
  own.requesters.for_each(last_slot, [&](slot_id peer) {
    seen_requesters_.push_back(peer);
    wake(peer, false);
  });
}

/// A notification makes the peer stay awake and repeat its handshakes. A plain wake-up only makes
/// it poll, so wake-ups cannot cause each other forever.
void wakeup_protocol::wake(slot_id peer, bool is_notification) noexcept {
  std::atomic<std::uint32_t>& peer_state = segment_.slots[peer].state;
  const std::uint32_t woken_state = slot::woken | (is_notification ? slot::notified : 0U);
  std::uint32_t expected = peer_state.load();
  do {
    const bool is_asleep = (expected & slot::asleep) != 0;
    if (!is_asleep && (expected != slot::woken || !is_notification)) return;
  } while (!peer_state.compare_exchange_weak(expected, woken_state));
  if ((expected & slot::asleep) == 0) return;
  ++signal_count_;
  if (actions_.signal_peer(peer)) return;
  // Another rank may still wake the peer, and nobody may rely on this one any more.
  peer_state.fetch_or(expected);
  get_own_slot().is_notifying = false;
}

void wakeup_protocol::wake_dependencies(time_point now, const wait_policy& policy) noexcept {
  if (!sees_sleepers() || state_ != state::polling) return;
  update_idle_time(now);
  if (now < next_dependency_wake_) return;
  next_dependency_wake_ =
      now + get_sparse_polling_interval(now - idle_start_, policy.test_interval);
  const bool is_probing = std::exchange(has_failed_probe_, false);
  tracker_.list_dependencies(dependencies_, is_recalling_buffers(now), is_probing);
  std::uint64_t epoch_sum = version_ + (is_recalling_buffers(now) ? 1 : 0);
  bool is_exact = has_exact_events_;
  for (const slot_id peer : dependencies_) {
    epoch_sum += segment_.slots[peer].epoch.load();
    is_exact = is_exact && segment_.slots[peer].has_exact_events;
  }
  // A change may let the next poll send queued data, so the peers are woken once more after that.
  if (std::exchange(dependency_epoch_sum_, epoch_sum) != epoch_sum || !is_exact)
    remaining_wakes_ = 2;
  if (remaining_wakes_ == 0) return;
  --remaining_wakes_;
  const bool has_new_evidence = std::exchange(announced_epoch_, epoch_) != epoch_;
  for (const slot_id peer : dependencies_) {
    if (is_recalling_buffers(now)) segment_.slots[peer].requesters.insert(self_);
    wake(peer, has_new_evidence);
  }
}

cpu_demand wakeup_protocol::get_cpu_demand(int cpu) noexcept {
  slot& own = get_own_slot();
  if (own.cpu.load(std::memory_order_relaxed) != cpu) own.cpu.store(cpu, std::memory_order_relaxed);
  for (slot_id id = 1; id <= segment_.get_last_slot(); ++id) {
    const slot& peer = segment_.slots[id];
    const std::uint32_t peer_state = peer.state.load(std::memory_order_relaxed);
    if (id == self_ || (peer_state & slot::asleep) != 0) continue;
    // The kernel may have moved a rank that has just been woken to its waker's CPU.
    if (peer.cpu.load(std::memory_order_relaxed) == cpu ||
        (peer_state != 0 && !peer.is_bound_to_cpu)) {
      return cpu_demand::peer;
    }
  }
  return tracker_.knows_all_local_ranks() ? cpu_demand::none : cpu_demand::unknown;
}

}  // namespace doze::detail
