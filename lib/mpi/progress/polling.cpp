// The engine's polls of MPI.
#include "mpi/progress/engine.hpp"
#include "os/yield.hpp"

namespace doze::detail {

void engine::poll_hot() {
  using enum request_op::list_id;
  const bool has_nothing_hot = table.size(hot) + table.size(hot_retry) == 0;
  if (has_nothing_hot || table.is_sweep_productive()) poll_cold_chunk();
  table.test_hot();
  process_completions();
  if (table.size(hot_retry) == 0) return;
  table.run_retries(hot_retry, [this](request_op& op) { retry(op); });
  collect_events();
}

[[gnu::noinline]] void engine::poll_cold_chunk() {
  table.test_cold_chunk();
  process_completions();
  table.run_retries(request_op::list_id::cold_retry, [this](request_op& op) { retry(op); });
  collect_events();
}

void engine::poll_every_operation() {
  using enum request_op::list_id;
  // A productive chunk is tested again, so the sweep restarts at each completion.
  std::size_t chunk_count = 0;
  while (chunk_count < std::max(table.get_chunk_count(cold), table.get_chunk_count(cold_retry))) {
    poll_cold_chunk();
    chunk_count += table.is_sweep_productive() ? 0 : 1;
  }
  poll_hot();
}

activity_detector::activity engine::poll_and_measure(bool is_recording) {
  using enum request_table::progress_call;
  const bool needs_hint = protocol.needs_activity_hints();
  const time_point start = needs_hint ? get_time() : time_point{};
  const auto call = table.drive_progress(tuning::polls_per_batch);
  collect_events();
  if (!needs_hint || call == incomplete) return activity_detector::activity::idle;
  activity_detector& detector = call == probe ? probe_detector_ : status_detector_;
  const auto activity = detector.classify(get_time() - start, is_recording);
  return apply_activity_hint(activity);
}

activity_detector::activity engine::apply_activity_hint(
    activity_detector::activity activity) noexcept {
  using enum activity_detector::activity;
  // Two ranks that yield to each other inside MPI would keep each other awake.
  if (activity == idle || consume_context_switches()) return idle;
  if (activity == bulk) protocol.record_event();
  return activity;
}

bool engine::poll_until_idle(bool is_recording) {
  using enum request_op::list_id;
  const std::uint64_t initial_completion_count = completion_count_;
  const auto has_evidence = [&] {
    return protocol.needs_flush() || completion_count_ != initial_completion_count;
  };
  const std::uint64_t required_poll_count = table.get_poll_count() + protocol.get_required_polls();
  for (unsigned batch_count = 1;; ++batch_count) {
    const bool is_idle = poll_and_measure(is_recording) == activity_detector::activity::idle;
    poll_hot();
    if (has_evidence()) return false;
    if (batch_count < tuning::min_idle_batches || table.get_poll_count() < required_poll_count)
      continue;
    if (is_idle) break;
    if (batch_count >= tuning::max_idle_batches) {
      protocol.record_event();
      return false;
    }
  }
  // An event in an earlier poll may have completed a cold operation.
  for (auto count = std::max(table.get_chunk_count(cold), table.get_chunk_count(cold_retry));
       count > 0 && !has_evidence(); --count) {
    poll_cold_chunk();
  }

  return !has_evidence();
}

std::optional<wakeup_protocol::sleep_plan> engine::commit_sleep(transport_state transport,
                                                                const wait_policy& policy,
                                                                time_point now) noexcept {
  const bool is_armed = transport == transport_state::armed;
  const bool is_exact =
      (is_armed || transport == transport_state::absent) && unobserved_call_count == 0;
  auto plan = protocol.commit_sleep({is_armed, is_exact}, policy, now);
  if (plan && plan->guarantee == wake_guarantee::unavailable &&
      transport == transport_state::faulty) {
    plan->guarantee = wake_guarantee::timed;
  }
  return plan;
}

void engine::interrupt_sleepers() noexcept {
  for (mpi_source* source : sources) {
    if (source->get_role() == mpi_source::poll_role::armed) source->wake();
  }
  if (interrupt_blocking_calls) interrupt_blocking_calls();
}

}  // namespace doze::detail
