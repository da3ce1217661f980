#include <doze/mpi/detail/collective_validation.hpp>

#include "mpi/ops/argument_validator.hpp"

namespace doze::detail {
namespace {

named_buffer name_send(const buffer_view& buffer) noexcept { return {buffer, "send buffer"}; }
named_buffer name_receive(const buffer_view& buffer) noexcept { return {buffer, "receive buffer"}; }

named_buffer name_operands(const buffer_view& send, const buffer_view& receive) noexcept {
  return is_in_place(send) ? name_receive(receive) : name_send(send);
}

}  // namespace

// The collectives that are commonly small and latency-bound are flattened.

[[gnu::flatten]] int validate_broadcast(named_op& op, const buffer_view& buffer) {
  return argument_validator{op}.require_root().require_valid({buffer, "buffer"}).get_error();
}

int validate_gather(named_op& op, const buffer_view& send, const buffer_view& receive) {
  return argument_validator{op}
      .require_root()
      .restrict_to_participants()
      .require_valid(name_send(send))
      .restrict_to_root()
      .require_blocks(name_receive(receive), op.comm->peer_count, name_send(send))
      .get_error();
}

int validate_gatherv(named_op& op, const buffer_view& send, const buffer_view& receive,
                     const layout_copy& layout) {
  return argument_validator{op}
      .require_root()
      .restrict_to_participants()
      .require_valid(name_send(send))
      .restrict_to_root()
      .require_in_bounds(name_receive(receive), layout, op.comm->peer_count)
      .require_disjoint(layout)
      .require_own_block(name_receive(receive), layout, name_send(send))
      .get_error();
}

int validate_scatter(named_op& op, const buffer_view& send, const buffer_view& receive) {
  return argument_validator{op}
      .require_root()
      .restrict_to_participants()
      .require_valid(name_receive(receive))
      .restrict_to_root()
      .require_blocks(name_send(send), op.comm->peer_count, name_receive(receive))
      .get_error();
}

int validate_scatterv(named_op& op, const buffer_view& send, const layout_copy& layout,
                      const buffer_view& receive) {
  return argument_validator{op}
      .require_root()
      .restrict_to_participants()
      .require_valid(name_receive(receive))
      .restrict_to_root()
      .require_in_bounds(name_send(send), layout, op.comm->peer_count)
      .require_own_block(name_send(send), layout, name_receive(receive))
      .get_error();
}

int validate_allgather(named_op& op, const buffer_view& send, const buffer_view& receive) {
  return argument_validator{op}
      .require_blocks(name_receive(receive), op.comm->peer_count, name_send(send))
      .get_error();
}

int validate_allgatherv(named_op& op, const buffer_view& send, const buffer_view& receive,
                        const layout_copy& layout) {
  return argument_validator{op}
      .require_valid(name_send(send))
      .require_in_bounds(name_receive(receive), layout, op.comm->peer_count)
      .require_disjoint(layout)
      .require_own_block(name_receive(receive), layout, name_send(send))
      .get_error();
}

int validate_alltoall(named_op& op, const buffer_view& send, const buffer_view& receive) {
  return argument_validator{op}
      .require_equal_blocks(name_send(send), op.comm->peer_count, name_receive(receive),
                            op.comm->peer_count)
      .get_error();
}

int validate_alltoallv(named_op& op, const buffer_view& send, const layout_copy& send_layout,
                       const buffer_view& receive, const layout_copy& receive_layout) {
  return argument_validator{op}
      .require_in_bounds(name_send(send), send_layout, op.comm->peer_count)
      .require_in_bounds(name_receive(receive), receive_layout, op.comm->peer_count)
      .require_disjoint(receive_layout)
      .get_error();
}

int validate_alltoallw(named_op& op, const buffer_view& send, const typed_layout_copy& send_layout,
                       const buffer_view& receive, const typed_layout_copy& receive_layout) {
  return argument_validator{op}
      .require_in_bounds(name_send(send), send_layout, op.comm->peer_count)
      .require_in_bounds(name_receive(receive), receive_layout, op.comm->peer_count)
      .get_error();
}

[[gnu::flatten]] int validate_reduce(named_op& op, const buffer_view& send,
                                     const buffer_view& receive) {
  return argument_validator{op}
      .require_root()
      .restrict_to_participants()
      .require_valid(name_send(send))
      .restrict_to_root()
      .require_same_shape(op.peer == MPI_ROOT ? name_receive(receive) : name_send(send),
                          name_receive(receive))
      .get_error();
}

[[gnu::flatten]] int validate_allreduce(named_op& op, const buffer_view& send,
                                        const buffer_view& receive) {
  return argument_validator{op}
      .require_same_shape(name_send(send), name_receive(receive))
      .get_error();
}

int validate_scan(named_op& op, const buffer_view& send, const buffer_view& receive) {
  return argument_validator{op}
      .require_same_shape(name_send(send), name_receive(receive))
      .require_intracommunicator()
      .get_error();
}

int validate_reduce_scatter_block(named_op& op, const buffer_view& send,
                                  const buffer_view& receive) {
  const named_buffer operands = name_operands(send, receive);
  const count_type block_size = get_block_size(send, op.comm->size);
  return argument_validator{op}
      .require_valid(name_receive(receive))
      .require_blocks(operands, op.comm->size,
                      is_in_place(send) ? name_send(send) : name_receive(receive))
      .require_same_datatype(operands, name_receive(receive))
      .require_size(is_in_place(send) || receive.count == block_size,
                    "receive buffer count {} differs from the block size {}", receive.count,
                    block_size)
      .get_error();
}

int validate_reduce_scatter(named_op& op, const buffer_view& send, const buffer_view& receive,
                            const layout_copy& layout) {
  const named_buffer operands = name_operands(send, receive);
  argument_validator validator{op};
  validator.require_packed(operands, layout, op.comm->size)
      .require_valid(name_receive(receive))
      .require_same_datatype(operands, name_receive(receive));
  if (const int error = validator.get_error()) return error;
  const int own_count = layout.counts[static_cast<std::size_t>(op.comm->rank)];
  return validator
      .require_size(receive.count >= own_count,
                    "receive buffer count {} is less than the count of block {} ({})",
                    receive.count, op.comm->rank, own_count)
      .get_error();
}

int validate_neighbor_allgather(named_op& op, const buffer_view& send, const buffer_view& receive) {
  return argument_validator{op}
      .require_topology()
      .require_blocks(name_receive(receive), op.comm->in_degree, name_send(send))
      .get_error();
}

int validate_neighbor_allgatherv(named_op& op, const buffer_view& send, const buffer_view& receive,
                                 const layout_copy& layout) {
  return argument_validator{op}
      .require_topology()
      .require_valid(name_send(send))
      .require_in_bounds(name_receive(receive), layout, op.comm->in_degree)
      .get_error();
}

int validate_neighbor_alltoall(named_op& op, const buffer_view& send, const buffer_view& receive) {
  return argument_validator{op}
      .require_topology()
      .require_equal_blocks(name_send(send), op.comm->out_degree, name_receive(receive),
                            op.comm->in_degree)
      .get_error();
}

int validate_neighbor_alltoallv(named_op& op, const buffer_view& send,
                                const layout_copy& send_layout, const buffer_view& receive,
                                const layout_copy& receive_layout) {
  return argument_validator{op}
      .require_topology()
      .require_in_bounds(name_send(send), send_layout, op.comm->out_degree)
      .require_in_bounds(name_receive(receive), receive_layout, op.comm->in_degree)
      .get_error();
}

int validate_neighbor_alltoallw(named_op& op, const buffer_view& send,
                                const typed_layout_copy& send_layout, const buffer_view& receive,
                                const typed_layout_copy& receive_layout) {
  return argument_validator{op}
      .require_topology()
      .require_in_bounds(name_send(send), send_layout, op.comm->out_degree)
      .require_in_bounds(name_receive(receive), receive_layout, op.comm->in_degree)
      .get_error();
}

}  // namespace doze::detail
