// The tuning constants of waiting. The user's own limits are in wait_policy.
#pragma once

#include <cstddef>

#include "os/tuning.hpp"

namespace doze::detail::tuning {

// The scheduler.

/// How long one Asio handler of the scheduler keeps the thread. Each return to Asio costs an
/// epoll_wait, and a socket's handler waits for about two slices.
inline constexpr duration time_slice = 18us;
/// Time in which other threads had the CPU does not count against a slice, up to this limit.
inline constexpr duration max_slice_extension = 4 * time_slice;
/// Polls between two readings of the clock, when a completion is expected at once. A reading costs
/// as much as a poll.
inline constexpr int polls_per_clock_reading = 12;
/// Handlers between two readings of the clock: at most; if they become ready one by one and are
/// fast; and if they are slow.
inline constexpr std::size_t max_handler_batch = 64;
inline constexpr std::size_t fast_handler_batch = 8;
inline constexpr std::size_t slow_handler_batch = 2;
/// After a wait this long, the reply was not immediate, so polls also cover cold operations.
inline constexpr duration hot_wait_time = 3us;
/// Attempts in a row to arm a descriptor that stays busy, before timer polling replaces it.
inline constexpr unsigned max_busy_arms = 64;
inline constexpr unsigned max_busy_transport_arms = 16;
/// Operations that one report lists, so that a large backlog does not flood the terminal.
inline constexpr std::size_t max_reported_operations = 100;
/// Bytes of free operations that a thread caches: some thousands of operations.
inline constexpr std::size_t max_pool_bytes = std::size_t{1} << 20U;

// Spinning and yielding.

/// The interval between two checks for a thread that needs this CPU. It doubles while there is
/// none.
inline constexpr duration min_yield_interval = 8us;
inline constexpr duration max_yield_interval = 512us;
/// Checks in a row that must find the CPU free before it counts as uncontended.
inline constexpr unsigned uncontended_yield_count = 4;
/// Spin times for which a wait may keep yielding, for each rank on its CPU (at least 4), so that
/// every rank gets to run several times.
inline constexpr int yield_credit_per_rank = 10;
/// A yield that takes longer, for every 4 ranks on the CPU, has lost a kernel time slice to a
/// thread that computes. A sleeping rank would have preempted that thread.
inline constexpr duration lost_time_slice = 500us;
/// Yields then stop for this multiple of the lost time, which bounds the loss to 1.5 %.
inline constexpr int yield_suspension_factor = 64;
inline constexpr duration max_yield_suspension = 1s;
/// Spin times that a transfer or a peer's activity may keep a rank awake. Beyond this, the wake-up
/// is a small part of the whole time.
inline constexpr int max_spin_factor = 20;
/// Bytes per nanosecond that a transfer in progress surely reaches.
inline constexpr std::size_t min_transfer_rate = 2;
/// A transfer shorter than this ends within an ordinary spin.
inline constexpr duration min_transfer_time = 2us;
/// Spin times. A wait this short may have exceeded the spin time only because both sides slept.
inline constexpr int near_miss_factor = 4;
/// Near misses between two trials of spinning. The interval doubles after each failed trial.
inline constexpr unsigned min_trial_interval = 2;
inline constexpr unsigned max_trial_interval = 256;

// Timer polling.

/// The shortest sleep: about one wake-up latency.
inline constexpr duration min_sleep = 50us;
/// A sleep lasts this fraction of the time since the last event, which bounds the relative delay.
inline constexpr int idle_time_divisor = 2;
/// It also lasts at least this fraction of the average time between completions, and that average
/// ignores longer gaps than max_completion_gap.
inline constexpr int completion_gap_divisor = 6;
inline constexpr duration max_completion_gap = 100ms;
/// Where notifications start every transfer but may miss its later steps, a sleep may exceed
/// test_interval up to this fraction of the idle time.
inline constexpr int long_idle_divisor = 16;

// Polls that reveal activity by their duration.

/// A batch of polls that is this much slower than 1.5 times an empty one has handled something,
inline constexpr duration light_activity_margin = 60ns;
/// and one that is this much slower than twice an empty one has copied data.
inline constexpr duration bulk_activity_margin = 700ns;
/// The estimate of an empty batch rises by this fraction per batch, as connections open.
inline constexpr int idle_batch_drift_divisor = 128;

// Polling MPI.

/// Batches without an event before a sleep. A first message over TCP takes ten polls to appear,
/// and Open MPI runs some callbacks only on every eighth.
inline constexpr unsigned min_idle_batches = 3;
/// Batches after which the thread does other work, although polls still look busy.
inline constexpr unsigned max_idle_batches = 64;
/// Polls in a batch: of the library, and of a blocking call, where MPI itself polls.
inline constexpr int polls_per_batch = 4;
inline constexpr unsigned polls_per_step = 8;
/// Polls before the first full step of a blocking call that is expected to return at once.
inline constexpr unsigned eager_polls = 48;
/// Polls after which a step runs although the thread has not released MPI's lock.
inline constexpr unsigned max_polls_under_lock = 256;
/// Failed tests of the program between two readings of the clock, while the CPU is uncontended.
inline constexpr unsigned tests_per_clock_reading = 8;
/// Tests that are closer together than this have no computation between them.
inline constexpr duration tight_loop_interval = 5us;
/// Requests in one MPI_Testsome, and retries in one chunk. Each takes about a microsecond.
inline constexpr std::size_t requests_per_chunk = 64;
inline constexpr std::size_t retries_per_chunk = 8;
/// Operations that every poll tests, however long they have been pending.
inline constexpr std::size_t max_permanently_hot = 4;
/// An operation that stays pending for two of these intervals is no longer tested by every poll.
inline constexpr duration aging_interval = 100us;
/// Operations in a row that may complete in their initiation, before one waits for a poll, so that
/// a stream of them does not starve the others.
inline constexpr unsigned max_immediate_completions = 16;
/// Bytes. A larger operation is unlikely to be complete when its MPI call returns.
inline constexpr std::size_t max_immediate_bytes = 4000;
/// A scheduler that has started no slice for this long is in a long handler, or has been stopped.
inline constexpr duration unresponsive_scheduler_time = 200us;
/// Communicators that a scheduler keeps alive, so that their operations need no reference count.
inline constexpr std::size_t max_retained_communicators = 64;

// The wake-up protocol.

/// How long a rank polls without an event before it wakes the peers that it depends on. Most
/// exchanges between ranks that are awake take less.
inline constexpr duration dependency_wake_delay = 10us;
/// How long a first message keeps run() from returning, so that its connection can be set up.
inline constexpr duration connect_time = 10ms;
/// How long a new peer's silence proves nothing. Open MPI accepts a first TCP connection in steps
/// that are 10 ms apart.
inline constexpr duration accept_time = 50ms;
/// How long a send is blocked before it wakes the members of earlier collectives, whose queues may
/// hold its rank's buffers. That is rare, and waking all of them is expensive.
inline constexpr duration buffer_recall_delay = 8ms;
/// How long after a send to another host MPI is polled, in case it still holds the data.
inline constexpr duration background_progress_time = 10min;
/// Polls that a backlog of announced messages may add before a sleep. Timer polling does the rest.
inline constexpr unsigned max_backlog_polls = 4096;
/// Groups without a pending operation that stay listed, so that reusing one costs nothing.
inline constexpr std::size_t max_inactive_groups = 16;

// Start-up and shutdown.

/// Attempts to join the shared memory, at intervals that grow by join_retry_step. Its creator needs
/// a few system calls between bind() and listen().
inline constexpr int max_join_attempts = 100;
inline constexpr duration join_retry_step = 100us;
/// How long a message that ends the job, or --info, waits for other processes.
inline constexpr duration output_timeout = 500ms;

}  // namespace doze::detail::tuning
