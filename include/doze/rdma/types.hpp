// Options and results of RDMA operations.
#pragma once

#include <infiniband/verbs.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace doze::rdma {

struct queue_options {
  /// Wake up only for solicited completions, if the device supports that.
  bool solicited_only = false;
  /// Read the device's asynchronous events, so that an overrun fails pending operations.
  /// Disable it if the application calls ibv_get_async_event itself.
  bool watch_device = true;
};

struct connection_options {
  /// The number of work requests that can be posted at a time. Further operations are queued.
  unsigned send_depth = 128;
  unsigned receive_depth = 128;
  /// The timeout for resolving the peer's address, and separately for resolving the route.
  std::chrono::milliseconds resolve_timeout{2000};

  // The remaining options apply only to iWARP.

  /// Offer doze's flow control, without which a message that finds no posted receive terminates
  /// the connection. If the peer does not support it, the connection uses plain verbs.
  bool flow_control = true;
  /// With flow control: the number and size of the buffers where messages arrive. Size 0 means
  /// 64,000 bytes if the process may lock any amount of memory, and otherwise 16,384.
  unsigned staging_slots = 32;
  unsigned staging_slot_size = 0;
  /// With flow control: a write completes once the peer's device has accepted it.
  bool confirm_writes = true;
  /// The longest time that close() and the destructor block until the peer's device has confirmed
  /// the sends and writes that were reported as successful. With 0 they never block, and that data
  /// can be lost.
  std::chrono::milliseconds linger_timeout{10'000};
};

/// The result of a receive.
struct message {
  /// Bytes in the buffer, or bytes that a write with immediate data wrote to its target.
  std::size_t size = 0;
  /// The peer's immediate data, in host byte order.
  std::optional<std::uint32_t> immediate;
};

/// An asynchronous event of a device, already acknowledged.
struct device_event {
  ibv_event_type type{};
  /// The ibv_cq, ibv_qp, ibv_srq or ibv_wq affected. It may be destroyed: do not dereference it.
  const void* object = nullptr;
  /// The port affected, or 0.
  int port = 0;
};

}  // namespace doze::rdma
