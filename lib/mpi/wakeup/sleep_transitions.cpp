// The part of wakeup_protocol that leads into a sleep and out of it.
#include <algorithm>

#include "mpi/wakeup/wakeup_protocol.hpp"
#include "os/assert.hpp"

namespace doze::detail {

void wakeup_protocol::set_state(state next) noexcept {
  DOZE_ASSERT(next == state::polling ||
              (next > state_ && (next == state::sleeping) == (state_ == state::armed)));
  state_ = next;
  if (next != state::sleeping) ++generation_;
}

void wakeup_protocol::update_idle_time(time_point now) noexcept {
  if (tracker_.consume_first_send()) last_first_send_ = now;
  if (tracker_.consume_remote_send()) last_remote_send_ = now;
  if (std::exchange(idle_version_, version_) == version_) return;
  idle_start_ = next_progress_wake_ = now;
  next_dependency_wake_ = now + tuning::dependency_wake_delay;
}

void wakeup_protocol::prepare_sleep(time_point now) noexcept {
  DOZE_ASSERT(state_ < state::armed);
  if (has_evidence_) flush(false);
  update_idle_time(now);
  if (state_ == state::polling) {
    tracker_.list_dependencies(dependencies_, is_recalling_buffers(now));
    if (!dependencies_.empty()) {
      // Whatever a peer has done by this epoch, the next polls see its effects.
      for (const slot_id peer : dependencies_) {
        handshakes_[peer].observed_epoch = segment_.slots[peer].epoch.load();
      }
      required_polls_ = 0;
      set_state(state::observing);
      return;
    }
  }
  arm(now);
}

void wakeup_protocol::arm(time_point now) noexcept {
  slot& own = get_own_slot();
  if (std::exchange(is_doorbell_readable_, false)) actions_.clear_doorbell();
  wait_bits_ = tracker_.get_wait_bits();
  own.state = slot::asleep | wait_bits_;
  ++segment_.header->sleeper_count;
  if ((wait_bits_ & slot::in_one_sided) != 0) ++segment_.header->one_sided_sleeper_count;
  set_state(state::armed);

  const std::uint32_t announced_count = has_exact_events_ ? 0 : tracker_.get_announced_count();
  required_polls_ = std::min(announced_count - std::exchange(announced_count_, announced_count),
                             tuning::max_backlog_polls);

  // If any peer has made progress, it may have freed buffers with which MPI then sent to another.
  has_unreported_progress_ |= std::ranges::any_of(dependencies_, [this](slot_id peer) {
    return handshakes_[peer].observed_epoch != handshakes_[peer].previous_epoch;
  });
  const bool has_peer_progress =
      now >= next_progress_wake_ && std::exchange(has_unreported_progress_, false);
  if (has_peer_progress)
    next_progress_wake_ = now + (now - idle_start_) / tuning::long_idle_divisor;
  const bool has_new_evidence = std::exchange(announced_epoch_, epoch_) != epoch_;
  const bool is_retry_due = std::exchange(is_retry_due_, false);
  for (const slot_id peer : dependencies_) {
    slot& other = segment_.slots[peer];
    handshake& entry = handshakes_[peer];
    entry.armed_generation = generation_;
    if (entry.first_time == time_point{}) entry.first_time = now;
    // The peer clears the bit when it notifies, even if this process was awake then.
    const bool was_notified = !other.dependents.contains(self_);
    other.dependents.insert(self_);
    const bool is_quiet =
        std::exchange(entry.previous_epoch, entry.observed_epoch) == entry.observed_epoch;
    const bool is_obsolete = was_notified || entry.request_version != version_;
    const bool is_unsettled = !entry.is_exact || entry.observed_epoch != entry.request_epoch;
    // A busy peer is not asked again, because each reply would cost it a system call.
    if (!other.requesters.contains(self_) &&
        (is_obsolete || (is_unsettled && is_quiet && is_retry_due))) {
      entry.request_version = version_;
      entry.request_epoch = entry.observed_epoch;
      other.requesters.insert(self_);
    }
    if (has_peer_progress || other.requesters.contains(self_)) wake(peer, has_new_evidence);
  }
  const bool has_lost_dependency =
      std::exchange(dependency_count_, dependencies_.size()) > dependencies_.size();
  if (tracker_.has_waiting_peer() && (has_peer_progress || has_lost_dependency || is_retry_due)) {
    // The last poll may have sent the reply with a recalled buffer.
    own.dependents.for_each(segment_.get_last_slot(), [this](slot_id peer) { wake(peer, false); });
  }
}

duration wakeup_protocol::choose_timeout(const handshake_summary& peers, const wait_policy& policy,
                                         time_point now) noexcept {
  const duration idle_time = now - idle_start_;
  duration timeout = wait_policy::never;
  if (peers.has_busy_peer || has_unreported_progress_) {
    timeout = get_polling_interval(idle_time, policy.test_interval);
  } else if (peers.has_inexact_peer) {
    timeout = get_sparse_polling_interval(idle_time, policy.test_interval);
  } else if (tracker_.has_buffers_to_recall()) {
    if (!is_recalling_buffers(now)) timeout = tuning::buffer_recall_delay - idle_time;
    if (is_recalling_buffers(now) && !peers.has_open_request) tracker_.forget_recalled_buffers();
  } else if (!peers.has_open_request) {
    tracker_.set_has_waiting_peer(false);
  }
  return timeout;
}

std::optional<wakeup_protocol::sleep_plan> wakeup_protocol::commit_sleep(
    const sleep_conditions& conditions, const wait_policy& policy, time_point now) noexcept {
  DOZE_ASSERT(state_ >= state::armed && !has_evidence_);
  const slot& own = get_own_slot();
  const auto poll_again = [this] {
    disarm();
    return std::nullopt;
  };
  // The gate is evaluated again, because a member may have arrived before it could see the bit.
  if ((own.state.load() & slot::asleep) == 0 || tracker_.get_wait_bits() != wait_bits_ ||
      !own.requesters.empty(segment_.get_last_slot())) {
    return poll_again();
  }

  tracker_.list_dependencies(dependencies_, is_recalling_buffers(now));
  bool has_busy_peer = false;
  bool has_inexact_peer = false;
  bool has_open_request = false;
  for (const slot_id peer : dependencies_) {
    const slot& other = segment_.slots[peer];
    handshake& entry = handshakes_[peer];
    if (entry.armed_generation != generation_) return poll_again();
    entry.is_exact = has_exact_events_ && conditions.are_events_exact && other.has_exact_events &&
                     (tracker_.is_connected(peer) || now - entry.first_time >= tuning::accept_time);
    if (other.requesters.contains(self_)) {
      // The peer wakes this process after its next poll. But without exact events, data that it
      // has already sent may still be in this process's own queue.
      has_open_request = true;
      has_inexact_peer = has_inexact_peer ||
                         ((!has_exact_events_ || !conditions.are_events_exact) &&
                          (tracker_.has_incoming_dependency() || tracker_.has_group_operation()));
    } else if (entry.request_version != version_ || entry.request_epoch != other.epoch.load()) {
      has_busy_peer = true;
    } else {
      has_inexact_peer = has_inexact_peer || !entry.is_exact;
    }
  }

  duration timeout =
      choose_timeout({has_busy_peer, has_inexact_peer, has_open_request}, policy, now);
  // MPI may hold data for another host, and nothing signals when it can send that.
  if (last_remote_send_ != time_point{} && !conditions.is_transport_armed &&
      now - last_remote_send_ < tuning::background_progress_time) {
    timeout = std::min(timeout, std::max(now - last_remote_send_, policy.test_interval));
  }

  const bool is_covered = get_background_guarantee(now) != wake_guarantee::timed &&
                          tracker_.is_covered(conditions.is_transport_armed);
  if (state_ == state::armed) set_state(state::sleeping);
  has_timed_out_ = false;
  activity_ = {};
  return sleep_plan{is_covered ? wake_guarantee::best_effort : wake_guarantee::unavailable,
                    add_saturated(now, timeout)};
}

[[gnu::noinline]] void wakeup_protocol::disarm() noexcept {
  const state previous = state_;
  set_state(state::polling);
  if (previous == state::observing) return;
  const std::uint32_t bits = get_own_slot().state.exchange(0);
  --segment_.header->sleeper_count;
  if ((wait_bits_ & slot::in_one_sided) != 0) --segment_.header->one_sided_sleeper_count;
  was_woken_by_peer_ = (bits & slot::woken) != 0;
  is_doorbell_readable_ = is_doorbell_readable_ || was_woken_by_peer_;
  is_retry_due_ = previous == state::sleeping && !was_woken_by_peer_;
  if ((bits & slot::notified) != 0) {
    ++version_;
    activity_.is_notified = true;
    // The last member to arrive need not wake all the others by itself.
    if ((wait_bits_ & slot::awaits_arrival) != 0) {
      tracker_.for_each_active_group([](rank_group& group) { group.has_new_arrival = true; });
    }
  }
  actions_.interrupt_sleepers();
}

void wakeup_protocol::end_sleep(std::uint64_t generation, bool is_doorbell_readable,
                                bool has_timed_out) noexcept {
  is_doorbell_readable_ = is_doorbell_readable_ || is_doorbell_readable;
  if (generation != generation_) return;
  cancel_sleep();
  has_timed_out_ = has_timed_out && !was_woken_by_peer_;
}

wake_guarantee wakeup_protocol::get_background_guarantee(time_point now) noexcept {
  update_idle_time(now);
  if (tracker_.has_unconnected_peers()) {
    if (now - last_first_send_ < tuning::connect_time) return wake_guarantee::timed;
    tracker_.forget_unconnected_peers();
  }
  const bool has_recent_remote_send = last_remote_send_ != time_point{} &&
                                      now - last_remote_send_ < tuning::background_progress_time;
  return has_recent_remote_send || tracker_.has_unconfirmed_sends() ? wake_guarantee::background
                                                                    : wake_guarantee::idle;
}

}  // namespace doze::detail
