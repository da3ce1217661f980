#include "rdma/cm/queue_pair_transitions.hpp"

#include "policy/rdma_tuning.hpp"

namespace doze::detail::verbs {
namespace {

void set_queue_pair_state(rdma_cm_id& id, ibv_qp* queue_pair, ibv_qp_state state,
                          const rdma_conn_param* parameters) {
  ibv_qp_attr attributes{};  // NOLINT(*-enum-default-initialization)
  attributes.qp_state = state;
  int mask = 0;
  check_cm_result(rdma_init_qp_attr(&id, &attributes, &mask), "rdma_init_qp_attr");
  // `mask` selects which of these fields the transition uses.
  attributes.min_rnr_timer = rdma_tuning::receiver_not_ready_timer;
  if (parameters != nullptr) {
    attributes.max_dest_rd_atomic = parameters->responder_resources;
    attributes.max_rd_atomic = parameters->initiator_depth;
  }
  check_verbs_result(ibv_modify_qp(queue_pair, &attributes, mask), "ibv_modify_qp");
}

}  // namespace

void initialize_queue_pair(rdma_cm_id& id, ibv_qp* queue_pair) {
  set_queue_pair_state(id, queue_pair, IBV_QPS_INIT, nullptr);
}

void activate_queue_pair(rdma_cm_id& id, ibv_qp* queue_pair, const rdma_conn_param* parameters) {
  // INIT is repeated, because the access flags are known only after the peer's message.
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    set_queue_pair_state(id, queue_pair, state, parameters);
  }
}

}  // namespace doze::detail::verbs
