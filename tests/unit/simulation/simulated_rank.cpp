#include "unit/simulation/simulated_rank.hpp"

#include <algorithm>

namespace doze::simulation {

using detail::wakeup_protocol;
using std::ranges::elements_of;
using namespace std::chrono_literals;

simulated_rank::simulated_rank(detail::simulated_host& host, toy_mpi& mpi, random_source& random,
                               const program& job, int rank, const driver_options& options)
    : host_(host),
      mpi_(mpi),
      random_(random),
      instructions_(job.instructions[static_cast<std::size_t>(rank)]),
      options_(options),
      process_(host.join(rank)),
      protocol_(process_.protocol),
      resume_time_(host.now) {
  protocol_.publish_capabilities(options.has_exact_events);
  for (const std::vector<int>& members : job.communicators) {
    groups_.push_back(detail::simulated_process::make_group(members));
  }
}

void simulated_rank::run_step() {
  if (next_step_) {
    ++*next_step_;
  } else {
    next_step_ = steps_.begin();
  }
  resume_time_ = **next_step_;
}

time_point simulated_rank::get_resume_time() const {
  return is_sleeping_ && process_.is_doorbell_readable ? host_.now : resume_time_;
}

/// Most steps are short, but the kernel may preempt a rank at any point.
time_point simulated_rank::draw_resume_time() {
  const int maximum_nanoseconds = random_.draw_flag(5) ? 100'000 : 4000;
  return host_.now + duration{random_.draw_integer(100, maximum_nanoseconds)};
}

simulated_rank::steps simulated_rank::run_program() {
  for (;; ++instruction_index_) {
    const instruction& next = instructions_.at(instruction_index_);
    if (next.type == instruction_type::compute) {
      is_computing_ = true;
      co_yield host_.now + next.compute_time;
      is_computing_ = false;
      continue;
    }
    if (next.type == instruction_type::wait_all) {
      for (pending_operation& operation : pending_) operation.is_awaited = true;
    } else {
      co_yield elements_of(start_operation(next));
    }
    last_activity_time_ = host_.now;
    if (!is_waiting()) continue;
    switch (options_.type) {
      case driver_type::scheduler: co_yield elements_of(wait_in_scheduler()); break;
      case driver_type::blocking_call: co_yield elements_of(wait_in_blocking_call()); break;
      case driver_type::test_loop: co_yield elements_of(wait_in_test_loop());
    }
  }
}

simulated_rank::steps simulated_rank::start_operation(const instruction& next) {
  pending_operation& operation = pending_.emplace_back(&next, next.operation, request{&next.rounds},
                                                       next.type == instruction_type::call);
  operation.description.group = groups_[next.communicator_index].get();
  // The wrapper of a blocking call reports it before MPI runs it, and flushes at its first poll.
  const bool is_blocking = options_.type == driver_type::blocking_call && operation.is_awaited;
  if (is_blocking) protocol_.start(operation.description);
  co_yield draw_resume_time();
  mpi_.start(process_.rank, operation.mpi_request);
  co_yield draw_resume_time();
  if (is_blocking) {
    report_poll(false);
    if (!is_waiting()) protocol_.flush(false);
    co_return;
  }
  protocol_.start(operation.description);
  if (options_.type != driver_type::scheduler || protocol_.sees_sleepers()) protocol_.flush(false);
}

void simulated_rank::report_poll(bool has_event) {
  if (has_event && options_.has_exact_events) protocol_.record_event();
  pending_.remove_if([this](const pending_operation& operation) {
    // The wrappers learn of a completion only when the program waits for it.
    const bool is_visible = operation.is_awaited || options_.type == driver_type::scheduler;
    if (!is_visible || !operation.mpi_request.is_complete()) return false;
    const bool is_receive = operation.description.type == detail::operation_type::receive;
    protocol_.finish(
        operation.description, true,
        is_receive ? operation.source->rounds[0][0].peer : detail::shared_operation::any_member);
    last_activity_time_ = host_.now;
    return true;
  });
}

bool simulated_rank::is_waiting() const {
  return std::ranges::any_of(pending_, &pending_operation::is_awaited);
}

bool simulated_rank::should_spin() {
  const detail::transfer_activity activity = protocol_.consume_activity();
  if (activity.has_event || activity.is_notified) last_activity_time_ = host_.now;
  return host_.now - last_activity_time_ < options_.spin_time;
}

simulated_rank::steps simulated_rank::sleep(const wakeup_protocol::sleep_plan& plan) {
  time_point deadline = plan.deadline;
  if (plan.guarantee != detail::wake_guarantee::best_effort) {
    deadline = std::min(deadline, host_.now + policy_.test_interval);
  }
  is_sleeping_ = true;
  co_yield deadline;
  is_sleeping_ = false;
  co_yield host_.now + duration{random_.draw_integer(1000, 60'000)};  // The wake-up latency.
}

simulated_rank::steps simulated_rank::wait_in_scheduler() {
  using enum wakeup_protocol::state;
  while (is_waiting()) {
    bool has_event = mpi_.poll(process_.rank);
    co_yield draw_resume_time();
    report_poll(has_event);
    protocol_.flush(true);
    if (!is_waiting()) break;
    protocol_.wake_dependencies(host_.now, policy_);
    co_yield draw_resume_time();
    if (should_spin()) continue;

    // Evidence returns the protocol to the state `polling`.
    do {
      protocol_.prepare_sleep(host_.now);
      co_yield draw_resume_time();
      has_event = mpi_.poll(process_.rank);
      co_yield draw_resume_time();
      report_poll(has_event);
    } while (protocol_.get_state() == observing);
    const auto plan = protocol_.get_state() == armed
                          ? protocol_.commit_sleep({}, policy_, host_.now)
                          : std::nullopt;
    if (plan) {
      const std::uint64_t generation = protocol_.get_generation();
      co_yield elements_of(sleep(*plan));
      protocol_.end_sleep(generation, process_.is_doorbell_readable, false);
    } else if (protocol_.needs_flush()) {
      protocol_.flush(true);
    }
  }
}

simulated_rank::steps simulated_rank::wait_in_blocking_call() {
  using enum wakeup_protocol::state;
  std::optional<std::uint64_t> sleep_generation;
  for (;;) {
    // After a sleep, MPI polls before the driver runs again.
    const bool has_event = mpi_.poll(process_.rank);
    co_yield draw_resume_time();
    report_poll(has_event);
    if (const auto generation = std::exchange(sleep_generation, std::nullopt)) {
      protocol_.end_sleep(*generation, process_.is_doorbell_readable, false);
    }
    protocol_.flush(true);
    if (!is_waiting()) break;
    co_yield draw_resume_time();
    if (should_spin()) {
      protocol_.wake_dependencies(host_.now, policy_);
    } else if (protocol_.get_state() < armed) {
      protocol_.prepare_sleep(host_.now);
    } else if (const auto plan = protocol_.commit_sleep({}, policy_, host_.now)) {
      sleep_generation = protocol_.get_generation();
      co_yield elements_of(sleep(*plan));
    }
    co_yield draw_resume_time();
  }
}

simulated_rank::steps simulated_rank::wait_in_test_loop() {
  for (;;) {
    const bool has_event = mpi_.poll(process_.rank);
    co_yield draw_resume_time();
    report_poll(has_event);
    protocol_.flush(true);
    if (!is_waiting()) break;
    protocol_.wake_dependencies(host_.now, policy_);
    // The program computes between its tests, so that a long wait takes few steps.
    co_yield draw_resume_time() + (host_.now - last_activity_time_) / 16;
  }
}

}  // namespace doze::simulation
