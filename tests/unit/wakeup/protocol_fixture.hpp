// Steps the processes of a simulated_host by hand. MPI's polls between the steps find nothing
// unless a test reports an event.
#pragma once

#include <doctest/doctest.h>

#include <optional>

#include "unit/wakeup/simulated_host.hpp"

namespace doze::detail {

inline shared_operation make_send(int destination, std::size_t byte_count = 8) {
  return {.type = operation_type::send, .peer = destination, .byte_count = byte_count};
}

inline shared_operation make_receive(int source, rank_group* group = nullptr) {
  return {.type = operation_type::receive, .peer = source, .group = group};
}

inline shared_operation make_collective(rank_group& group, collective_dependency dependency,
                                        int root = shared_operation::any_member) {
  return {operation_type::collective, dependency, root, &group};
}

inline shared_operation make_barrier(const simulated_process& process) {
  return make_collective(*process.world, collective_dependency::barrier);
}

/// A job of four ranks, of which none has joined.
struct empty_host_fixture {
  using state = wakeup_protocol::state;
  using sleep_plan = wakeup_protocol::sleep_plan;

  static constexpr int job_size = 4;

  simulated_process& join_notifying(int rank, int local_rank_count = 0) {
    simulated_process& process = host.join(rank, local_rank_count);
    process.protocol.publish_capabilities(true);
    return process;
  }

  static void start(simulated_process& process, const shared_operation& operation) {
    process.protocol.start(operation);
    process.protocol.flush(false);
  }

  /// A receive that names its source has received a message.
  static void finish(simulated_process& process, const shared_operation& operation) {
    const bool is_receive = operation.type == operation_type::receive;
    process.protocol.finish(operation, true,
                            is_receive ? operation.peer : shared_operation::any_member);
    process.protocol.flush(true);
  }

  /// Starts an operation that is complete at once.
  static void execute(simulated_process& process, const shared_operation& operation) {
    process.protocol.start(operation);
    finish(process, operation);
  }

  static void report_event(simulated_process& process) {
    process.protocol.record_event();
    process.protocol.flush(true);
  }

  void arm(simulated_process& process) const {
    while (process.protocol.get_state() < state::armed) process.protocol.prepare_sleep(host.now);
  }

  std::optional<sleep_plan> commit(simulated_process& process) const {
    return process.protocol.commit_sleep(conditions, policy, host.now);
  }

  /// Polls until the protocol permits a sleep.
  sleep_plan sleep(simulated_process& process) const {
    std::optional<sleep_plan> plan;
    for (int attempt = 0; attempt < 10 && !plan; ++attempt) {
      process.protocol.flush(true);
      arm(process);
      plan = commit(process);
    }
    REQUIRE(plan);
    return *plan;
  }

  static void end_sleep(simulated_process& process, bool has_timed_out = false) {
    process.protocol.end_sleep(process.protocol.get_generation(), process.is_doorbell_readable,
                               has_timed_out);
  }

  /// Ends the sleep, as a signal or a timer does, and begins the next one.
  sleep_plan resume(simulated_process& process) const {
    end_sleep(process);
    return sleep(process);
  }

  /// Resumes each sleeper that has been signalled, until there is none.
  void deliver_signals() const {
    for (int round = 0; round < 20; ++round) {
      const int signal_count = host.signal_count;
      for (const auto& process : host.processes) {
        if (process->is_doorbell_readable && process->protocol.get_state() == state::sleeping) {
          resume(*process);
        }
      }
      if (host.signal_count == signal_count) return;
    }
    FAIL("the processes still signal each other after 20 rounds");
  }

  /// Whether only the fallback timeout applies to the sleep.
  static bool is_long(const sleep_plan& plan) {
    return plan.guarantee == wake_guarantee::best_effort && plan.deadline == time_point::max();
  }

  simulated_host host{job_size};
  wait_policy policy;
  wakeup_protocol::sleep_conditions conditions;
};

/// All four ranks have joined, notify, have exact events and have exchanged messages.
struct protocol_fixture : empty_host_fixture {
  protocol_fixture() { connect_processes(host); }

  simulated_process& rank0 = join_notifying(0);
  simulated_process& rank1 = join_notifying(1);
  simulated_process& rank2 = join_notifying(2);
  simulated_process& rank3 = join_notifying(3);
};

}  // namespace doze::detail
