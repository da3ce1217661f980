#pragma once

#include <mpi.h>

#include <array>
#include <boost/intrusive/list_hook.hpp>
#include <optional>
#include <span>

#include <doze/statistics.hpp>

#include "mpi/wakeup/shared_operation.hpp"
#include "os/time.hpp"

namespace doze::detail {

/// One of the program's MPI calls, while MPI runs it.
struct blocking_call {
  enum class stage : unsigned char {
    nonblocking,  ///< It may poll, but it returns without waiting for another rank.
    deferred,     ///< A one-sided call that is reported to the protocol only if it polls.
    started,      ///< The protocol knows its operations. MPI has not polled.
    polled,
    waiting,  ///< It did not return after its first polls.
  };

  blocking_call(const char* call_name, stage first_stage) noexcept
      : name(call_name), current_stage(first_stage) {}
  blocking_call(const blocking_call&) = delete;
  blocking_call& operator=(const blocking_call&) = delete;

  const char* name;
  stage current_stage;
  blocking_call* outer = nullptr;  ///< Set if MPI, or a callback of the program's, made this call.

  // Set by the wrapper.
  std::array<shared_operation, 2> operations;
  unsigned char operation_count = 0;
  /// It may also wait for a process that sends no notification, such as the process manager.
  bool has_external_dependency = false;
  bool has_succeeded = false;
  int source = shared_operation::any_member;  ///< The world rank of the message that it received.
  std::span<const MPI_Request> requests;      ///< What a call of the wait family waits for.
  MPI_Win window = MPI_WIN_NULL;              ///< Of a one-sided call.
  // For the stall report. `peer` is also the target of a one-sided call.
  int peer = MPI_PROC_NULL;
  int tag = MPI_UNDEFINED;
  std::size_t byte_count = 0;

  /// The driver's state, from the stage `waiting`.
  struct wait_state : boost::intrusive::list_base_hook<> {
    explicit wait_state(const blocking_call& owner) noexcept : call(owner) {}

    const blocking_call& call;
    time_point start_time;
    time_point last_step;
    time_point batch_start;                ///< Unset if the last batch of polls was not timed.
    std::uint64_t generation = 0;          ///< The protocol's, at the last step.
    std::uint64_t version = 0;             ///< The same, when the last sleep began.
    unsigned idle_poll_count = 0;          ///< In that generation.
    std::uint32_t interruption_count = 0;  ///< What a follower waits to see change.
    bool needs_hint = false;               ///< The next batch is timed.
    // The result of a sleep, until the thread next holds the lock.
    bool has_slept = false;
    bool was_leader = false;
    bool was_fallback = false;  ///< The sleep's timer was the fallback timeout.
    wake_counters causes;
    duration sleep_time{};
    /// The fallback timeout ended the last sleep, and no peer has signalled since.
    bool has_timed_out = false;
  };
  std::optional<wait_state> wait;
};

}  // namespace doze::detail
