#pragma once

#include <generator>
#include <list>
#include <optional>

#include "unit/simulation/program.hpp"
#include "unit/wakeup/simulated_host.hpp"

namespace doze::simulation {

using detail::duration;
using detail::time_point;

/// The order in which a rank polls MPI and calls the protocol.
enum class driver_type : unsigned char {
  scheduler,      ///< As lib/mpi/progress/polling_source.cpp.
  blocking_call,  ///< As lib/pmpi/blocking_call_driver.cpp.
  test_loop,      ///< A program's own loop of MPI_Test, which never sleeps.
};

struct driver_options {
  driver_type type = driver_type::scheduler;
  bool has_exact_events = true;
  duration spin_time{};
};

/// Executes one rank's instructions on toy_mpi. Its sleeps have no fallback timeout.
///
/// Other ranks can run between any two calls of MPI or the protocol, but not during one. The Spin
/// model covers the interleavings within a call.
class simulated_rank {
 public:
  simulated_rank(detail::simulated_host& host, toy_mpi& mpi, random_source& random,
                 const program& job, int rank, const driver_options& options);
  simulated_rank(const simulated_rank&) = delete;
  simulated_rank& operator=(const simulated_rank&) = delete;

  /// Runs until the next point at which another rank may run.
  void run_step();

  /// Returns time_point::max() for a sleep that only a signal can end.
  [[nodiscard]] time_point get_resume_time() const;
  [[nodiscard]] std::size_t get_instruction_index() const { return instruction_index_; }
  /// Whether it has reached its last instruction, which never completes.
  [[nodiscard]] bool is_finished() const { return instruction_index_ + 1 == instructions_.size(); }
  [[nodiscard]] bool is_computing() const { return is_computing_; }
  [[nodiscard]] bool is_sleeping() const { return is_sleeping_; }
  [[nodiscard]] const driver_options& get_options() const { return options_; }

 private:
  /// Yields the time at which the rank continues.
  using steps = std::generator<time_point>;

  struct pending_operation {
    const instruction* source;
    detail::shared_operation description;
    request mpi_request;
    bool is_awaited = false;
  };

  steps run_program();
  steps start_operation(const instruction& next);
  steps wait_in_scheduler();
  steps wait_in_blocking_call();
  steps wait_in_test_loop();
  steps sleep(const detail::wakeup_protocol::sleep_plan& plan);
  /// Reports the event and the completions of a poll to the protocol.
  void report_poll(bool has_event);
  [[nodiscard]] bool is_waiting() const;
  [[nodiscard]] bool should_spin();
  [[nodiscard]] time_point draw_resume_time();

  detail::simulated_host& host_;
  toy_mpi& mpi_;
  random_source& random_;
  const std::vector<instruction>& instructions_;
  driver_options options_;
  detail::simulated_process& process_;
  detail::wakeup_protocol& protocol_;
  const wait_policy policy_;
  std::vector<std::shared_ptr<detail::rank_group>> groups_;
  std::list<pending_operation> pending_;
  std::size_t instruction_index_ = 0;
  time_point resume_time_;
  time_point last_activity_time_;
  bool is_computing_ = false;
  bool is_sleeping_ = false;
  steps steps_ = run_program();
  std::optional<std::ranges::iterator_t<steps>> next_step_;
};

}  // namespace doze::simulation
