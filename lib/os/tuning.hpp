// The tuning constants of lib/os. Those of all higher layers are in lib/policy.
#pragma once

#include "os/time.hpp"

namespace doze::detail::tuning {

// Yields.

/// A sched_yield() that returns within this time has not run another thread.
inline constexpr duration max_idle_yield_time = 2us;
/// No system call takes this long by itself, so a longer yield has run another thread.
inline constexpr duration max_system_call_time = 50us;
/// Yields. getrusage() costs half as much as a yield, so one answer is reused for this many.
inline constexpr int yields_per_usage_query = 8;

// Descriptors that stay readable.

/// A sleep shorter than this saved no CPU time, so the event that ended it may be spurious.
inline constexpr duration min_useful_sleep = 100us;
/// A descriptor is disabled if, with no progress, it ends this many more short sleeps than long.
inline constexpr unsigned max_spurious_events = 32;
/// How long the descriptor is disabled. The time doubles if the fault recurs, so that a broken
/// descriptor costs almost no CPU time, and a repaired one is used again within a second.
inline constexpr duration min_disable_time = 2ms;
inline constexpr duration max_disable_time = 1s;

// Locks.

/// Attempts with a yield before a thread sleeps for a lock. Most holders release it at once, but
/// one may be inside MPI, copying a large message.
inline constexpr int max_lock_yields = 200;
/// The sleep between further attempts: about one wake-up latency.
inline constexpr duration lock_retry_interval = 50us;
/// The wait that replaces a refused membarrier(): one kernel tick at the lowest frequency, which is
/// thousands of times what a processor needs to drain its store buffer.
inline constexpr duration store_drain_time = 10ms;

}  // namespace doze::detail::tuning
