// Tuning constants of the composed MPI operations in lib/mpi/ops.
#pragma once

#include <chrono>
#include <cstddef>

namespace doze::detail {

/// The time for which async_drain must see no pending operation before it completes. A handler
/// that is queued on a strand is not visible to the scheduler, and may initiate another operation.
inline constexpr std::chrono::microseconds drain_idle_time{500};

/// The number of MPI probe calls in one poll of a probe. A probe searches MPI's queue before it
/// drives progress, so only the second call finds a message that has just arrived.
inline constexpr int probe_calls_per_poll = 2;

/// The receive size, in bytes, from which async_send_receive starts its send first. Posting a large
/// receive can copy a waiting message, and the peer can copy ours in parallel only if it has been
/// sent. Below this size every transport moves a message in one step.
inline constexpr std::size_t send_first_min_bytes = 4000;

/// The size, in bytes, of the scratch block into which a rejected message is received. It bounds
/// the static memory, and is large enough to make the per-block cost negligible.
inline constexpr int discard_block_bytes = 65536;

/// The multiple, in bytes, to which each rank's part of a window is rounded up. It is one cache
/// line, so that the ranks on a host do not share one.
inline constexpr std::size_t window_granularity_bytes = 64;

}  // namespace doze::detail
