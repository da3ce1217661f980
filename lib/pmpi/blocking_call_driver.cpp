#include "pmpi/blocking_call_driver.hpp"

#include <algorithm>

#include "ipc/job_identity.hpp"
#include "os/yield.hpp"

namespace doze::detail {
namespace {

using stage = blocking_call::stage;

/// A test must return, so its thread can only poll or yield.
wait_policy make_testing_policy(wait_policy policy) {
  if (policy.mode != wait_mode::spin) policy.mode = wait_mode::adaptive;
  policy.spin_time = 24h * 365;
  return policy;
}

}  // namespace

blocking_call_driver::blocking_call_driver(engine& shared, const std::optional<wait_policy>& policy)
    : engine_(shared),
      policy_(policy.value_or(wait_policy::spin())),
      testing_policy_(make_testing_policy(policy_)),
      ranks_per_cpu_(get_ranks_per_cpu()),
      // Open MPI lets one thread poll, and blocks the others on condition variables. Intel MPI
      // does not call its yield hook in every wait.
      may_block_unobserved_(is_open_mpi ? is_thread_multiple()
                                        : get_library_version().starts_with("Intel")) {
  if (policy) sleeper_.emplace(engine_, policy_, totals_);
}

blocking_call_driver::thread_state& blocking_call_driver::get_thread_state() const noexcept {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local thread_state* cached = nullptr;
  if (cached == nullptr) {
    static thread_local thread_state state{
        spin_policy{policy_, ranks_per_cpu_}, spin_policy{testing_policy_}, {}};
    cached = &state;
    ++thread_count_;
  }
  return *cached;
}

void blocking_call_driver::begin_one_sided(blocking_call& call) noexcept {
  const comm_info* const comm = engine_.registry.find_window(call.window);
  call.operations[0] = comm != nullptr
                           ? make_shared_operation(operation_type::one_sided, *comm, call.peer)
                           : shared_operation{operation_type::unnotified};
  call.operation_count = 1;
  call.current_stage = stage::started;
  begin_call(call);
}

void blocking_call_driver::end_call(blocking_call& call) noexcept {
  if (may_block_unobserved_ && call.current_stage == stage::started)
    --engine_.unobserved_call_count;
  if (call.outer == nullptr) add_blocked_threads(-1);
  if (call.wait) end_wait(call);
  for (unsigned i = 0; i < call.operation_count; ++i) {
    engine_.protocol.finish(call.operations[i], call.has_succeeded, call.source);
  }
  end_nonblocking_call(call.current_stage != stage::started || engine_.is_concurrent());
}

[[gnu::noinline]] void blocking_call_driver::end_wait(blocking_call& call) noexcept {
  blocking_call::wait_state& wait = *call.wait;
  if (wait.has_slept && !wait.was_leader) wait.last_step = get_time();
  get_thread_state().blocking.on_completion(wait.last_step);
  if (!sleeper_) return;
  if (wait.has_slept) sleeper_->end_sleep(wait);
  sleeper_->end_wait(wait);
}

void blocking_call_driver::run_step(bool may_hold_mpi_lock) noexcept {
  // The step's own system calls are not MPI's polls.
  blocking_call* const call = std::exchange(current_call, nullptr);
  const int saved_errno = errno;
  thread_progress.polls_until_hook = tuning::polls_per_step;
  action next = action::poll;
  if (const engine::access lock{std::try_to_lock}; lock) {
    try {
      engine_.collect_events();
      if (call != nullptr && call->current_stage != stage::nonblocking) {
        next = choose_action(*call, may_hold_mpi_lock);
      } else {
        // A call that has no wrapper, or MPI's own progress thread, may be polling.
        end_nonblocking_call(true);
        if (engine_.protocol.sees_sleepers())
          engine_.protocol.wake_dependencies(get_time(), policy_);
      }
    } catch (const std::bad_alloc&) {
      engine_.protocol.cancel_sleep();
    }
  } else if (sleeper_ && !may_hold_mpi_lock) {
    next = action::yield;  // The holder may be waiting for this CPU.
  }
  if (next != action::poll) {
    using enum call_sleeper::role;
    next == action::yield
        ? yield(get_thread_state().blocking)
        : sleeper_->block(*call->wait, next == action::sleep_as_leader ? leader : follower);
  }
  if (call != nullptr && call->wait) {
    // A batch after a yield or a sleep is slow because of cold caches.
    const bool is_timed = next == action::poll && call->wait->needs_hint;
    call->wait->batch_start = is_timed ? get_time() : time_point{};
  }
  errno = saved_errno;
  current_call = call;
}

/// A call can wait several times. If this thread now blocks, it can neither finish an arming that
/// it leads, nor announce what the call has sent since its last step.
void blocking_call_driver::on_mpi_wait(blocking_call& call) noexcept {
  if (blocked_thread_count_.load(std::memory_order_relaxed) < 2) return;
  const engine::access lock;
  engine_.collect_events();
  engine_.protocol.record_event();
  if (sleeper_ && call.wait) sleeper_->observe_generation(*call.wait);
  engine_.protocol.flush(false);
}

/// By now MPI has whatever the call sends.
void blocking_call_driver::on_first_poll(blocking_call& call) noexcept {
  if (call.current_stage == stage::deferred) begin_one_sided(call);
  if (may_block_unobserved_) --engine_.unobserved_call_count;
  call.current_stage = stage::polled;
  engine_.protocol.flush(true);
  thread_progress.polls_until_hook =
      get_thread_state().blocking.is_eager() ? tuning::eager_polls : tuning::polls_per_step / 2;
  if (call.has_external_dependency) thread_progress.polls_until_hook = 1;
}

void blocking_call_driver::begin_wait(blocking_call& call, time_point now) noexcept {
  call.current_stage = stage::waiting;
  call.wait.emplace(call).start_time = now;
  if (!sleeper_) return;
  sleeper_->begin_wait(*call.wait);
  if (std::ranges::all_of(call.requests, [this](MPI_Request request) {
        return engine_.registry.is_known(request);
      })) {
    return;
  }
  call.operations[call.operation_count] = {operation_type::unnotified};
  engine_.protocol.start(call.operations[call.operation_count++]);
}

/// Returns whether the last batch of polls looked idle.
bool blocking_call_driver::classify_batch(blocking_call& call, time_point now) {
  using enum activity_detector::activity;
  blocking_call::wait_state& wait = *call.wait;
  // In a call with an external dependency, MPI itself may sleep between its polls.
  wait.needs_hint =
      sleeper_ && engine_.protocol.needs_activity_hints() && !call.has_external_dependency;
  if (wait.batch_start == time_point{}) return true;
  const auto activity =
      detectors_[call.name].classify(now - wait.batch_start, sleeper_->is_recording(wait));
  return engine_.apply_activity_hint(activity) == idle;
}

blocking_call_driver::action blocking_call_driver::choose_action(blocking_call& call,
                                                                 bool may_hold_mpi_lock) {
  if (call.current_stage < stage::polled) {
    on_first_poll(call);
    return action::poll;
  }
  wakeup_protocol& protocol = engine_.protocol;
  const time_point now = get_time();
  if (!call.wait) begin_wait(call, now);
  blocking_call::wait_state& wait = *call.wait;
  wait.last_step = now;
  totals_.tests += tuning::polls_per_step;
  if (call.has_external_dependency) thread_progress.polls_until_hook = 1;
  const bool has_slept = wait.has_slept;
  if (has_slept) sleeper_->end_sleep(wait);
  const bool is_idle = classify_batch(call, now);
  protocol.flush(true);

  spin_policy& policy = get_thread_state().blocking;
  transfer_activity activity = protocol.consume_activity();
  // Another thread may have consumed the activity that woke this one.
  if (has_slept && wait.causes.transport == 0 && (!wait.was_leader || wait.causes.local != 0) &&
      wait.version != protocol.get_version()) {
    activity.is_notified = true;
  }
  if (sleeper_) {
    if (policy.on_activity(activity, now)) sleeper_->on_transfer_progress(now);
    wait.idle_poll_count += tuning::polls_per_step;
    sleeper_->observe_generation(wait);
  }
  // A leader has followers, so it completes its arming.
  const auto step = sleeper_ && sleeper_->is_recording(wait)
                        ? spin_policy::step::sleep
                        : policy.choose_step(now, [this] { return get_cpu_demand(1); });
  if (step != spin_policy::step::sleep) {
    protocol.wake_dependencies(now, policy_);
    return step == spin_policy::step::yield ? action::yield : action::poll;
  }
  if (activity.has_event) return action::poll;
  switch (sleeper_->approach_sleep(wait, is_idle, may_hold_mpi_lock, now)) {
    case call_sleeper::role::none: return action::poll;
    case call_sleeper::role::successor: return action::yield;
    case call_sleeper::role::leader: return action::sleep_as_leader;
    case call_sleeper::role::follower: return action::sleep_as_follower;
  }
  std::unreachable();
}

bool blocking_call_driver::on_failed_test() noexcept {
  thread_state& thread = get_thread_state();
  if (++thread.test_count < tuning::tests_per_clock_reading && !thread.testing.is_cpu_contended()) {
    return false;
  }
  const time_point now = get_time();
  engine_.protocol.wake_dependencies(now, policy_);
  const duration interval =
      (now - std::exchange(thread.last_test, now)) / std::exchange(thread.test_count, 0);
  // `sleep` means that a rank needs the CPU but that yields are slow. A test can only yield.
  return interval < tuning::tight_loop_interval &&
         thread.testing.choose_step(
             now, [this] { return get_cpu_demand(0); }) != spin_policy::step::poll;
}

/// Another thread that is in MPI, or has been, may be the one that a peer is waiting for.
cpu_demand blocking_call_driver::get_cpu_demand(int own_call_count) noexcept {
  if (blocked_thread_count_ > own_call_count) return cpu_demand::peer;
  return std::max(engine_.protocol.get_cpu_demand(sched_getcpu()),
                  thread_count_ > 1 ? cpu_demand::unknown : cpu_demand::none);
}

void blocking_call_driver::yield_in_test() noexcept {
  thread_state& thread = get_thread_state();
  yield(thread.testing);
  thread.last_test = get_time();
}

void blocking_call_driver::yield(spin_policy& policy) noexcept {
  const time_point start = get_time();
  const auto [end, has_switched] = yield_cpu(start);
  yield_count_.fetch_add(1, std::memory_order_relaxed);
  policy.on_yield(start, end, has_switched);
}

const counters& blocking_call_driver::get_totals() noexcept {
  engine_.protocol.move_counters(totals_);
  totals_.yields = yield_count_;
  return totals_;
}

}  // namespace doze::detail
