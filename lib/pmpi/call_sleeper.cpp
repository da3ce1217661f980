#include "pmpi/call_sleeper.hpp"

#include <sys/eventfd.h>

#include <algorithm>

#include "scheduler/wake_causes.hpp"

namespace doze::detail {

call_sleeper::call_sleeper(engine& shared, const wait_policy& policy, counters& totals)
    : engine_(shared),
      policy_(policy),
      totals_(totals),
      interrupter_(throw_on_error(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "doze: eventfd")),
      interrupter_registration_(poller_, interrupter_.get(), &wake_counters::local) {
  if (const int descriptor = engine_.get_doorbell().descriptor(); descriptor >= 0) {
    doorbell_registration_.emplace(poller_, descriptor, &wake_counters::doorbell);
  }
  engine_.interrupt_blocking_calls = [this] { interrupt(); };
}

void call_sleeper::interrupt() noexcept {
  if (std::exchange(leader_, nullptr) != nullptr && is_poller_in_use_) {
    eventfd_write(interrupter_.get(), 1);
  }
  if (!std::exchange(has_followers_, false)) return;
  ++interruption_count_;
  interruption_count_.notify_all();
}

void call_sleeper::end_wait(wait_state& wait) noexcept {
  if (leader_ == &wait) engine_.protocol.cancel_sleep();
  transport_.cancel_arming();
  waits_.erase(waits_.iterator_to(wait));
  if (wait.has_timed_out && !engine_.protocol.was_woken_by_peer()) ++totals_.unannounced;
  backoff_.on_completion(wait.last_step);
  last_progress_ = wait.last_step;
  if (!is_poller_in_use_) poller_.record_progress();
}

void call_sleeper::on_transfer_progress(time_point now) noexcept {
  backoff_.on_transfer_progress(now);
  last_progress_ = now;
  if (!is_poller_in_use_) poller_.record_progress();
}

void call_sleeper::observe_generation(wait_state& wait) noexcept {
  const std::uint64_t generation = engine_.protocol.get_generation();
  if (std::exchange(wait.generation, generation) == generation) return;
  wait.idle_poll_count = 0;
  transport_.cancel_arming();
}

call_sleeper::role call_sleeper::approach_sleep(wait_state& wait, bool is_idle,
                                                bool may_hold_mpi_lock, time_point now) {
  using enum wakeup_protocol::state;
  wakeup_protocol& protocol = engine_.protocol;
  const unsigned batch_count = is_idle ? tuning::min_idle_batches : tuning::max_idle_batches;
  const bool has_polled_enough = wait.idle_poll_count >= (batch_count * tuning::polls_per_step) +
                                                             protocol.get_required_polls();
  if (protocol.get_state() != polling && !has_polled_enough) return role::none;
  if (protocol.get_state() != polling && !is_idle) {
    protocol.record_event();
    return role::none;
  }
  if (protocol.get_state() < armed) {
    protocol.prepare_sleep(now);
    observe_generation(wait);
    if (protocol.get_state() < armed) return role::none;
  }
  if (leader_ == &wait) return commit_sleep(wait, may_hold_mpi_lock, now);
  if (leader_ == nullptr) {
    leader_ = &wait;
    wait.idle_poll_count = 0;
    transport_.begin_arming();
    return role::none;
  }
  has_followers_ = true;
  wait.version = protocol.get_version();
  wait.interruption_count = interruption_count_;
  return role::follower;
}

call_sleeper::role call_sleeper::commit_sleep(wait_state& wait, bool may_hold_mpi_lock,
                                              time_point now) {
  if (is_poller_in_use_) return role::successor;
  const transport_state transport = transport_.end_arming(engine_.is_concurrent(), now);
  auto plan = transport != transport_state::busy ? engine_.commit_sleep(transport, policy_, now)
                                                 : std::nullopt;
  if (!plan) {
    engine_.protocol.cancel_sleep();
    return role::none;
  }
  if (may_hold_mpi_lock) plan->guarantee = wake_guarantee::timed;
  report_stalls(now);
  time_point deadline = std::min(plan->deadline, stall_report_.get_next_check(policy_));
  for (const wait_state& other : waits_) {
    if (!other.call.has_external_dependency) continue;
    const duration idle_time = now - std::max(other.start_time, last_progress_);
    deadline =
        std::min(deadline, now + get_sparse_polling_interval(idle_time, policy_.test_interval));
  }
  const time_point timeout = add_saturated(now, backoff_.get_timeout(plan->guarantee, now));
  wait.was_fallback = plan->guarantee == wake_guarantee::best_effort && timeout < deadline;
  wait.version = engine_.protocol.get_version();
  deadline = std::min(deadline, timeout);
  poller_.set_deadline(deadline, now);
  log_.log_start(plan->guarantee, deadline, now);
  ++totals_.sleeps;
  is_poller_in_use_ = true;
  return role::leader;
}

void call_sleeper::block(wait_state& wait, role thread_role) noexcept {
  wait.has_slept = true;
  wait.has_timed_out = false;
  wait.was_leader = thread_role == role::leader;
  if (!wait.was_leader) return interruption_count_.wait(wait.interruption_count);
  const time_point start = get_time();
  wait.causes = poller_.wait();
  wait.last_step = get_time();
  wait.sleep_time = wait.last_step - start;
  eventfd_t ignored = 0;
  if (wait.causes.local != 0) eventfd_read(interrupter_.get(), &ignored);
  is_poller_in_use_ = false;
}

void call_sleeper::end_sleep(wait_state& wait) noexcept {
  wait.has_slept = false;
  if (!wait.was_leader) return;
  add_wake_counters(totals_.wakeups, wait.causes);
  totals_.asleep += wait.sleep_time;
  log_.log_end(wait.causes, wait.sleep_time);
  wait.has_timed_out = wait.was_fallback && wait.causes.timer != 0 && wait.causes.total() == 1;
  engine_.protocol.end_sleep(wait.generation, wait.causes.doorbell != 0, wait.has_timed_out);
}

void call_sleeper::report_stalls(time_point now) {
  if (!stall_report_.is_due(policy_, now)) return;
  const auto convert = [](int value, int wildcard) {
    if (value >= 0) return value;
    return value == wildcard ? pending_operation::any : pending_operation::none;
  };
  std::vector<pending_operation> calls;
  const time_point coarse_time = get_coarse_time();  // The report's clock.
  for (const wait_state& wait : waits_) {
    const blocking_call& call = wait.call;
    calls.push_back({call.name, convert(call.peer, MPI_ANY_SOURCE), convert(call.tag, MPI_ANY_TAG),
                     call.byte_count, coarse_time - wait.start_time});
  }
  stall_report_.print_stalled(std::move(calls), policy_, now);
}

}  // namespace doze::detail
