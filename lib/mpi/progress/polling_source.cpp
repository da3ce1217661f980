// Drives the engine and the wake-up protocol from a scheduler.
#include <sched.h>

#include <algorithm>
#include <optional>

#include "mpi/progress/engine.hpp"
#include "mpi/progress/lifetime.hpp"
#include "transport/transport_monitor.hpp"

namespace doze::detail {
namespace {

/// Rejects a thread that may not call MPI. At the end of the scope, sends the notifications that
/// are due, and credits the scheduler with what the engine has done.
class polling_scope {
 public:
  explicit polling_scope(scheduler& owner)
      : scheduler_(owner), initial_poll_count_(engine::get().table.get_poll_count()) {
    if (const int error = engine::get().check_thread_access())
      throw system_error{mpi::error{error}};
  }
  polling_scope(const polling_scope&) = delete;
  polling_scope& operator=(const polling_scope&) = delete;
  ~polling_scope() {
    engine& shared = engine::get();
    counters& statistics = scheduler_.get_statistics();
    statistics.tests += shared.table.get_poll_count() - initial_poll_count_;
    if (shared.protocol.needs_flush()) shared.flush();
    shared.protocol.move_counters(statistics);
    if (scheduler_.has_ready_handlers()) return;
    const transfer_activity activity = shared.protocol.consume_activity();
    if (activity.has_event || activity.is_notified || activity.byte_count != 0) {
      scheduler_.on_transfer_progress(activity);
    }
  }

 private:
  scheduler& scheduler_;
  std::uint64_t initial_poll_count_;
};

class polling_source final : public mpi_source {
 public:
  explicit polling_source(scheduler& owner) : mpi_source(owner), transport_(owner.get_poller()) {
    const engine::access lock;
    engine& shared = engine::get();
    if (const int descriptor = shared.get_doorbell().descriptor(); descriptor >= 0) {
      doorbell_.emplace(owner.get_poller(), descriptor, &wake_counters::doorbell);
    }
    // MPICH's family raises a request's error on these, whatever the request's communicator.
    intercept_errors(MPI_COMM_WORLD);
    intercept_errors(MPI_COMM_SELF);
    shared.sources.push_back(this);
  }
  polling_source(const polling_source&) = delete;
  polling_source& operator=(const polling_source&) = delete;
  ~polling_source() override { leave_engine(); }

 private:
  [[gnu::flatten]] void poll() override {
    const engine::access lock{std::try_to_lock};
    if (!lock || !has_pending()) return;
    const polling_scope scope{scheduler_};
    engine::get().poll_hot();
  }

  void poll_all() override;
  void begin_slice(time_point now) override;
  wake_guarantee arm(time_point now) override;
  void list_pending(std::vector<pending_operation>& list) override;

  [[nodiscard]] bool signalled() const noexcept override { return was_signalled_; }

  [[nodiscard]] cpu_demand get_cpu_demand() noexcept override {
    const engine::access lock{std::try_to_lock};
    return lock ? engine::get().protocol.get_cpu_demand(sched_getcpu()) : cpu_demand::unknown;
  }

  void shutdown() noexcept override {
    if (has_pending()) drain_on_shutdown(*this, scheduler_.policy());
    leave_engine();
  }

  void leave_engine() noexcept;
  void set_role(poll_role next);
  wake_guarantee stop_polling(poll_role next, wake_guarantee guarantee);
  wake_guarantee try_sleep(time_point now);

  std::optional<epoll_registration> doorbell_;
  transport_monitor transport_;
  // Guarded by the engine's lock.
  std::uint64_t sleep_generation_ = 0;
  time_point last_aging_;
  bool is_first_poll_ = false;  // After a sleep.
  bool was_signalled_ = false;
};

void polling_source::poll_all() {
  const engine::access lock{std::try_to_lock};
  if (!lock || !has_pending()) return;
  const polling_scope scope{scheduler_};
  engine& shared = engine::get();
  // After a sleep, one plain test is the fastest way to the message that ended it.
  const bool is_first_poll = std::exchange(is_first_poll_, false);
  if (!is_first_poll && shared.protocol.needs_activity_hints()) shared.poll_and_measure(false);
  shared.poll_hot();
  if (scheduler_.has_ready_handlers()) return;
  shared.poll_cold_chunk();
  shared.flush();
  if (shared.protocol.sees_sleepers()) {
    shared.protocol.wake_dependencies(get_time(), scheduler_.policy());
  }
}

void polling_source::begin_slice(time_point now) {
  const engine::access lock;
  engine& shared = engine::get();
  last_slice_ = now;
  if (role_ != poll_role::polling) {
    const bool was_armed = role_ == poll_role::armed;
    set_role(has_pending() ? poll_role::polling : poll_role::idle);
    if (was_armed) {
      shared.protocol.end_sleep(sleep_generation_, doorbell_ && doorbell_->consume_event(),
                                scheduler_.has_timed_out());
    }
    was_signalled_ = shared.protocol.was_woken_by_peer();
    is_first_poll_ = true;
    last_aging_ = now;
    return;
  }
  if (!has_pending() || shared.check_thread_access() != MPI_SUCCESS) return;
  const polling_scope scope{scheduler_};
  shared.poll_cold_chunk();
  shared.flush();
  if (now - last_aging_ < tuning::aging_interval) return;
  last_aging_ = now;
  shared.table.stamp_start_times();
  shared.table.age();
  // A process that is never idle also has to wake those that its oldest operations depend on.
  shared.protocol.wake_dependencies(now, scheduler_.policy());
}

void polling_source::set_role(poll_role next) {
  if (std::exchange(role_, next) != poll_role::polling || next == poll_role::standby) return;
  for (mpi_source* other : engine::get().sources) {
    if (other->get_role() == poll_role::standby) other->wake();
  }
}

wake_guarantee polling_source::stop_polling(poll_role next, wake_guarantee guarantee) {
  set_role(next);
  if (doorbell_) doorbell_->set_enabled(next == poll_role::idle && !scheduler_.has_pending());
  return guarantee;
}

wake_guarantee polling_source::arm(time_point now) {
  const engine::access lock;
  engine& shared = engine::get();
  if (role_ == poll_role::armed) role_ = poll_role::polling;  // The last sleep did not begin.
  shared.flush();
  shared.protocol.move_counters(scheduler_.get_statistics());
  if (!has_pending() && (shared.check_thread_access() != MPI_SUCCESS ||
                         shared.protocol.get_background_guarantee(now) == wake_guarantee::idle)) {
    return stop_polling(poll_role::idle, wake_guarantee::idle);
  }
  const polling_scope scope{scheduler_};
  shared.table.stamp_start_times();
  if (std::ranges::any_of(shared.sources, [&](const mpi_source* other) {
        return other != this && other->is_responsive(now);
      })) {
    return stop_polling(poll_role::standby,
                        has_pending() ? wake_guarantee::timed : wake_guarantee::background);
  }
  deadline_ = time_point::max();
  const wake_guarantee guarantee = try_sleep(now);
  if (guarantee == wake_guarantee::busy) {
    set_role(poll_role::polling);
    shared.protocol.cancel_sleep();
    is_first_poll_ = false;
    return guarantee;
  }
  set_role(poll_role::armed);
  if (doorbell_) doorbell_->set_enabled(true);
  scheduler_.limit_sleep(deadline_);
  if (has_pending()) return guarantee;
  return std::max(shared.protocol.get_background_guarantee(now), wake_guarantee::background);
}

/// Takes the protocol to the state `sleeping`, or returns `busy`.
wake_guarantee polling_source::try_sleep(time_point now) {
  engine& shared = engine::get();
  wakeup_protocol& protocol = shared.protocol;
  using enum wakeup_protocol::state;
  if (protocol.get_state() == polling) protocol.prepare_sleep(now);
  if (protocol.get_state() == observing) {
    if (!shared.poll_until_idle(false)) return wake_guarantee::busy;
    protocol.prepare_sleep(now);
  }
  transport_.begin_arming();
  if (!shared.poll_until_idle(true)) {
    transport_.cancel_arming();
    return wake_guarantee::busy;
  }
  const transport_state transport = transport_.end_arming(shared.is_concurrent(), now);
  if (transport == transport_state::busy) return wake_guarantee::busy;
  const auto plan = shared.commit_sleep(transport, scheduler_.policy(), now);
  if (!plan) return wake_guarantee::busy;
  sleep_generation_ = protocol.get_generation();
  wake_by(plan->deadline);
  return plan->guarantee;
}

void polling_source::list_pending(std::vector<pending_operation>& list) {
  const engine::access lock;
  engine::get().table.stamp_start_times();
  const time_point now = get_coarse_time();
  engine::get().table.for_each([&](const request_op& op) {
    if (op.source == this) list.push_back(describe_operation(op, now));
  });
}

void polling_source::leave_engine() noexcept {
  const engine::access lock;
  engine& shared = engine::get();
  if (std::erase(shared.sources, this) == 0) return;
  const bool was_armed = role_ == poll_role::armed;
  set_role(poll_role::idle);
  if (was_armed) shared.protocol.cancel_sleep();
  shared.flush();
  shared.ended_scheduler_totals = shared.ended_scheduler_totals + scheduler_.get_statistics();
}

}  // namespace

mpi_source& get_mpi_source(scheduler& owner) {
  {
    const engine::access lock;
    for (mpi_source* source : engine::start().sources) {
      if (&source->get_scheduler() == &owner) return *source;
    }
  }
  const scheduler::scoped_ownership ownership{owner};
  return owner.use_source<polling_source>();
}

const void* retain_with_source(mpi_source& source, const void* key,
                               const std::shared_ptr<const void>& object) {
  const engine::access lock;
  return source.retain(key, object);
}

void poke(mpi_source& source) {
  const engine::access lock;
  engine& shared = engine::start();
  shared.poll_until_idle(false);
  shared.poll_every_operation();
  shared.flush();
  shared.protocol.wake_dependencies(get_time(), wait_policy{});
  if (source.has_pending()) source.wake();
}

}  // namespace doze::detail
