#include "scheduler/scheduler.hpp"

#include <algorithm>

#include "ipc/job_identity.hpp"
#include "os/yield.hpp"
#include "scheduler/wake_causes.hpp"

namespace doze::detail {

scheduler::scheduler(scheduler_driver& driver, const wait_policy& policy)
    : driver_(&driver), policy_(policy), spin_policy_(policy_, get_ranks_per_cpu()) {}

scheduler::scoped_ownership::scoped_ownership(scheduler& target) noexcept : scheduler_(target) {
  std::unique_lock lock{target.lock_};
  ++target.ownership_waiter_count_;
  while (target.owner_ != owner::none) {
    lock.unlock();
    sched_yield();
    lock.lock();
  }
  --target.ownership_waiter_count_;
  target.set_owner(owner::external);
}

scheduler::scoped_ownership::~scoped_ownership() { scheduler_.release_ownership(false); }

void scheduler::run_slice(slice_trigger trigger) {
  if (!begin_slice(trigger)) return;
  // Handlers throw without ownership. Sources throw with it, and the next run() needs it.
  const auto run_as_owner = [this](auto step) {
    try {
      return step();
    } catch (...) {
      release_ownership(true);
      throw;
    }
  };
  run_as_owner([this] {
    for (event_source* source : sources_) source->begin_slice(now_);
    if (stall_report_.is_due(policy_, now_)) {
      stall_report_.print_stalled(list_pending(), policy_, now_);
    }
  });
  const time_point slice_end = now_ + tuning::time_slice;
  yielded_time_ = {};
  step_result result = step_result::proceed;
  do {
    result =
        has_ready_handlers() ? run_handlers() : run_as_owner([this] { return poll_sources(); });
  } while (result == step_result::proceed &&
           now_ - yielded_time_ < slice_end + (has_ready_handlers() ? tuning::time_slice : 0us));
  if (result != step_result::ownership_released) release_ownership(true);
}

bool scheduler::begin_slice(slice_trigger trigger) {
  bool has_descriptor_event = false;
  {
    const std::scoped_lock lock{lock_};
    if (trigger == slice_trigger::posted) {
      DOZE_ASSERT(slice_request_ == slice_request::posted);
      slice_request_ = slice_request::none;
    } else {
      DOZE_ASSERT(descriptor_wait_ == descriptor_wait::pending);
      descriptor_wait_ = descriptor_wait::completed;
    }
    const bool is_available = owner_ == owner::none && ownership_waiter_count_ == 0;
    if (slice_request_ != slice_request::posted) {
      slice_request_ = is_available ? slice_request::none : slice_request::deferred;
    }
    if (!is_available) {
      set_work_guard(true);  // run() must not return before the owner has posted the slice.
      return false;
    }
    set_owner(owner::slice);
    has_descriptor_event = descriptor_wait_ == descriptor_wait::completed;
    if (has_descriptor_event) descriptor_wait_ = descriptor_wait::inactive;
  }
  now_ = get_time();
  end_sleep(has_descriptor_event);
  return true;
}

void scheduler::end_sleep(bool has_descriptor_event) {
  const duration sleep_time = is_asleep() ? now_ - sleep_start_ : duration::max();
  poller::causes causes;
  if (has_descriptor_event) causes = poller_.collect(sleep_time);
  if (!is_asleep()) return;
  if (causes.total() == 0) causes.local = 1;
  add_wake_counters(counters_.wakeups, causes);
  if (phase_ != phase::background) counters_.asleep += sleep_time;
  log_.log_end(causes, sleep_time);
  const bool is_timeout =
      phase_ == phase::awaiting_signal && causes.timer != 0 && !causes.descriptor;
  phase_ = is_timeout ? phase::timed_out : phase::awake;
}

bool scheduler::has_pending() const noexcept {
  return std::ranges::any_of(sources_, &event_source::has_pending);
}

scheduler::step_result scheduler::poll_sources() {
  const bool is_hot = spin_policy_.get_wait_time(now_) < tuning::hot_wait_time;
  const int poll_count = is_hot && spin_policy_.is_eager() ? tuning::polls_per_clock_reading : 1;
  for (int i = 0; i < poll_count; ++i) {
    bool has_polled = false;
    for (event_source* source : sources_) {
      if (!source->has_pending()) continue;
      has_polled = true;
      is_hot ? source->poll() : source->poll_all();
    }
    if (has_ready_handlers()) return step_result::proceed;
    if (!has_polled) {
      spin_policy_.abandon_wait();
      return try_sleep();
    }
  }
  return wait();
}

scheduler::step_result scheduler::wait() {
  now_ = get_time();
  const auto get_demand = [this] {
    cpu_demand demand = cpu_demand::none;
    for (event_source* source : sources_) {
      if (source->has_pending()) demand = std::max(demand, source->get_cpu_demand());
    }
    return demand;
  };
  switch (spin_policy_.choose_step(now_, get_demand)) {
    case spin_policy::step::poll: break;
    case spin_policy::step::yield: {
      const auto [end, has_switched] = yield_cpu(now_);
      ++counters_.yields;
      if (has_switched) {
        yielded_time_ = std::min(yielded_time_ + (end - now_), tuning::max_slice_extension);
      }
      spin_policy_.on_yield(std::exchange(now_, end), end, has_switched);
      break;
    }
    case spin_policy::step::sleep: return try_sleep();
  }
  return step_result::proceed;
}

wake_guarantee scheduler::arm_sources() {
  has_full_coverage_ = false;
  deadline_ = time_point::max();
  wake_guarantee weakest = wake_guarantee::idle;
  for (event_source* source : sources_) weakest = std::max(weakest, source->arm(now_));
  if (weakest != wake_guarantee::busy) {
    busy_arm_count_ = 0;
    const bool is_covered = weakest == wake_guarantee::unavailable && has_full_coverage_;
    return is_covered ? wake_guarantee::best_effort : weakest;
  }
  if (busy_arm_count_ == tuning::max_busy_arms) return wake_guarantee::timed;
  ++busy_arm_count_;
  return wake_guarantee::busy;
}

scheduler::step_result scheduler::try_sleep() {
  DOZE_ASSERT(!is_asleep());
  {
    // A posted slice would end the sleep at once, so that slice does the arming.
    const std::scoped_lock lock{lock_};
    if (slice_request_ == slice_request::posted) return step_result::end_slice;
  }
  const wake_guarantee guarantee = arm_sources();
  if (has_ready_handlers()) return step_result::proceed;
  now_ = get_time();
  if (guarantee == wake_guarantee::busy) return step_result::proceed;

  const bool has_work = guarantee > wake_guarantee::background;
  const time_point timeout = add_saturated(now_, backoff_.get_timeout(guarantee, now_));
  if (has_work) limit_sleep(stall_report_.get_next_check(policy_));
  const bool is_fallback = guarantee == wake_guarantee::best_effort && timeout < deadline_;
  limit_sleep(timeout);
  poller_.set_deadline(deadline_, now_);
  sleep_start_ = now_;
  if (has_work) {
    ++counters_.sleeps;
    phase_ = is_fallback ? phase::awaiting_signal : phase::sleeping;
  } else {
    phase_ = guarantee == wake_guarantee::background ? phase::background : phase::awake;
  }
  if (is_asleep()) log_.log_start(guarantee, deadline_, now_);

  const std::scoped_lock lock{lock_};
  if (is_asleep() && descriptor_wait_ == descriptor_wait::inactive) {
    driver_->watch_descriptor();
    descriptor_wait_ = descriptor_wait::pending;
  }
  // The slice is posted before the work guard is released.
  if (slice_request_ == slice_request::deferred || !ready_queue_.empty()) post_slice();
  set_work_guard(has_work);
  set_owner(owner::none);
  return step_result::ownership_released;
}

scheduler::step_result scheduler::run_handlers() {
  if (std::exchange(phase_, phase::awake) == phase::timed_out &&
      std::ranges::none_of(sources_, &event_source::signalled)) {
    ++counters_.unannounced;
  }
  spin_policy_.on_completion(now_);
  backoff_.on_completion(now_);
  poller_.record_progress();
  busy_arm_count_ = 0;

  std::unique_lock lock{lock_};
  const std::uint64_t initial_wake_count = wake_count_;
  // Only the handlers that are ready now, because each can make another ready.
  const std::size_t batch_size = std::min(ready_count_.load(relaxed), tuning::max_handler_batch);
  for (std::size_t i = 0; i < batch_size && !ready_queue_.empty(); ++i) {
    operation& op = ready_queue_.front();
    ready_queue_.pop_front();
    ready_count_.store(ready_count_.load(relaxed) - 1, relaxed);
    ++counters_.completions;
    set_owner(owner::none);
    post_slice();
    lock.unlock();
    op.complete();
    lock.lock();
    if (owner_ != owner::none || ownership_waiter_count_ != 0 || is_asleep() ||
        driver_ == nullptr) {
      return step_result::ownership_released;
    }
    set_owner(owner::slice);
    if (driver_->stopped()) return step_result::end_slice;
  }
  // Handlers that initiated nothing have probably posted other work to the context.
  if (wake_count_ == initial_wake_count) return step_result::end_slice;
  lock.unlock();
  // Reading the clock costs as much as a poll, so several handlers share one reading.
  handlers_until_clock_ -= std::min(handlers_until_clock_, batch_size);
  if (handlers_until_clock_ != 0) return step_result::proceed;
  const time_point batch_start = std::exchange(now_, get_time());
  handlers_until_clock_ = now_ - batch_start < tuning::time_slice / 2 ? tuning::fast_handler_batch
                                                                      : tuning::slow_handler_batch;
  return step_result::proceed;
}

void scheduler::release_ownership(bool needs_slice) {
  const std::scoped_lock lock{lock_};
  set_owner(owner::none);
  if (needs_slice || slice_request_ == slice_request::deferred || !ready_queue_.empty()) {
    post_slice();
  }
}

void scheduler::set_work_guard(bool is_held) noexcept {
  DOZE_ASSERT(lock_.is_locked());
  if (std::exchange(has_work_guard_, is_held) != is_held) driver_->keep_running(is_held);
}

void scheduler::on_transfer_progress(const transfer_activity& activity) noexcept {
  now_ = get_time();
  if (!spin_policy_.on_activity(activity, now_)) return;
  backoff_.on_transfer_progress(now_);
  poller_.record_progress();
  busy_arm_count_ = 0;
}

void scheduler::on_partial_completion() noexcept {
  now_ = get_time();
  spin_policy_.on_completion(now_);
  backoff_.on_transfer_progress(now_);
  busy_arm_count_ = 0;
}

counters scheduler::get_current_counters() const noexcept {
  counters result = counters_;
  if (is_asleep() && phase_ != phase::background) result.asleep += get_time() - sleep_start_;
  return result;
}

std::vector<pending_operation> scheduler::list_pending() const {
  std::vector<pending_operation> list;
  for (event_source* source : sources_) source->list_pending(list);
  std::ranges::sort(list, std::greater{}, &pending_operation::age);
  return list;
}

void scheduler::shutdown() noexcept {
  {
    const std::scoped_lock lock{lock_};
    driver_ = nullptr;
  }
  // Destroying a handler can destroy a source, which removes it from sources_.
  for (event_source* source : std::vector{sources_}) {
    if (std::ranges::contains(sources_, source)) source->shutdown();
  }
  for (;;) {
    std::unique_lock lock{lock_};
    if (ready_queue_.empty()) return;
    operation& op = ready_queue_.front();
    ready_queue_.pop_front();
    lock.unlock();
    op.destroy();
  }
}

}  // namespace doze::detail
