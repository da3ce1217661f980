// iWARP cannot cancel a connection request: disconnecting it, or destroying its identifier or its
// queue pair, blocks until the peer responds or the request times out. Such requests are kept here,
// independently of any io_context, so that closing or destroying their connection does not block.
#pragma once

#include "rdma/device.hpp"

namespace doze::detail::verbs {

/// Its queue pair is in the error state and was never connected, so it accesses no memory.
struct abandoned_connect {
  // Destruction order matters: the queue pair, the identifier, the completion queue, the device.
  std::shared_ptr<device_state> device;
  std::shared_ptr<ibv_cq> completion_queue;
  unique_cm_id id;
  native_ptr<rdma_cm_id, rdma_destroy_qp> queue_pair{id.get()};
};

/// Keeps `request` until the peer responds. If memory or descriptors are exhausted, it blocks until
/// then instead.
void defer_destroy(abandoned_connect request) noexcept;

/// Destroys the deferred requests that have received a response.
void destroy_answered_connects() noexcept;

}  // namespace doze::detail::verbs
