// State transitions of an InfiniBand or RoCE queue pair during the handshake.
//
// rdma_cm normally performs them, and sets the receiver-not-ready timer to 655 ms. It notifies the
// peer in the same call, so the peer's first message can arrive before the timer is lowered. doze
// therefore detaches the queue pair from its identifier, and performs the transitions itself.
#pragma once

#include "rdma/native_handles.hpp"

namespace doze::detail::verbs {

/// Moves `queue_pair` to the INIT state, in which receives can be posted. Throws system_error.
void initialize_queue_pair(rdma_cm_id& id, ibv_qp* queue_pair);

/// Moves `queue_pair` to the ready-to-send state. The accepting side passes the parameters of its
/// reply; the connecting side passes null, and rdma_cm supplies them. Throws system_error.
void activate_queue_pair(rdma_cm_id& id, ibv_qp* queue_pair, const rdma_conn_param* parameters);

}  // namespace doze::detail::verbs
