// Tuning constants of doze::rdma. Limits that a protocol or a device imposes are defined beside the
// code that they constrain.
#pragma once

#include <cstddef>
#include <cstdint>

#include "os/time.hpp"

namespace doze::detail::rdma_tuning {

// Polling.

/// Interval at which a scheduler that never sleeps checks its descriptors. It bounds the delay of
/// connection and device events, and makes the cost of the epoll_wait call negligible.
inline constexpr duration descriptor_check_interval = 4ms;

/// Calls of ibv_poll_cq for each poll of the only hot queue during a wait. An empty call costs less
/// than one iteration of the scheduler, so repeating it lowers the latency.
inline constexpr unsigned poll_attempts_while_waiting = 8;

/// Work completions for each call of ibv_poll_cq on a connection. It amortizes the provider's lock
/// and keeps the array at 1.5 KiB of stack.
inline constexpr std::size_t completion_batch_size = 32;

/// Completion events for each call of ibv_ack_cq_events, which locks a mutex.
inline constexpr unsigned event_acknowledgement_batch_size = 64;

/// rdma_cm events read in one time slice, so that a burst of connection requests does not starve
/// other handlers. The descriptor stays readable while events remain.
inline constexpr int max_cm_events_per_slice = 16;

/// Device events read in one time slice. A device can repeat an event indefinitely.
inline constexpr int max_device_events_per_slice = 64;

/// Device events that an event_monitor retains while no operation waits. It bounds the memory that
/// a repeating event consumes.
inline constexpr std::size_t max_queued_device_events = 256;

// Transfers.

/// Work requests chained into one call of ibv_post_send. Each call writes the device's doorbell
/// register, or is a system call on a software device.
inline constexpr std::size_t max_chained_work_requests = 16;

/// Bytes of inline data requested for each queue pair. An inline payload saves the device one DMA
/// read, but a larger limit enlarges every entry of the send queue.
inline constexpr std::uint32_t preferred_inline_bytes = 64;

/// RDMA reads and atomics in flight in each direction, unless the device or the peer allows fewer.
/// Each one reserves responder resources on the device.
inline constexpr std::uint8_t max_outstanding_reads = 16;

/// Delay before the peer retransmits a message that found no receive, in InfiniBand's encoding: 12
/// is 0.64 ms. rdma_cm's default, 0, is 655 ms.
inline constexpr std::uint8_t receiver_not_ready_timer = 12;

/// Bytes to which the size of a bounce buffer is rounded up. Memory is locked by the page, so a
/// smaller buffer would save nothing.
inline constexpr std::size_t bounce_buffer_granularity = 4096;

// iWARP.

/// Default bytes of a staging slot if locked memory is unlimited. With its headers, one fragment
/// fits in iWARP's largest frame.
inline constexpr unsigned large_staging_slot_size = 64'000;

/// Default bytes of a staging slot otherwise. A connection then locks 560 KiB, so several fit in
/// the usual RLIMIT_MEMLOCK of 8 MiB.
inline constexpr unsigned small_staging_slot_size = 16'384;

/// First and largest interval between polls while close() waits for the delivery of completed
/// sends. The first is about one round trip; the largest keeps a long wait nearly idle.
inline constexpr duration min_linger_poll_interval = 20us;
inline constexpr duration max_linger_poll_interval = 2ms;

}  // namespace doze::detail::rdma_tuning
