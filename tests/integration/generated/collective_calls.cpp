// The raw call for each collective_kind.
#include "operation.hpp"

namespace generated {

void call_collective(const collective_call& call, MPI_Request* request) {
  const auto invoke = [&](auto blocking_call, auto nonblocking_call, auto... arguments) {
    if (request == nullptr) {
      blocking_call(arguments..., call.comm);
    } else {
      nonblocking_call(arguments..., call.comm, request);
    }
  };
  const collective_buffer& send = call.send;
  const collective_buffer& receive = call.receive;
  const void* source = call.is_in_place ? MPI_IN_PLACE : send.data;
  const auto invoke_uniform = [&](auto blocking_call, auto nonblocking_call, auto... root) {
    invoke(blocking_call, nonblocking_call, source, send.block_count, send.type, receive.data,
           receive.block_count, receive.type, root...);
  };
  const auto invoke_gatherv = [&](auto blocking_call, auto nonblocking_call, auto... root) {
    invoke(blocking_call, nonblocking_call, source, send.count, send.type, receive.data,
           receive.counts.data(), receive.displacements.data(), receive.type, root...);
  };
  const auto invoke_alltoallv = [&](auto blocking_call, auto nonblocking_call) {
    invoke(blocking_call, nonblocking_call, source, send.counts.data(), send.displacements.data(),
           send.type, receive.data, receive.counts.data(), receive.displacements.data(),
           receive.type);
  };
  const auto invoke_alltoallw = [&](auto blocking_call, auto nonblocking_call, auto displacements) {
    invoke(blocking_call, nonblocking_call, source, send.counts.data(),
           (send.*displacements).data(), send.types.data(), receive.data, receive.counts.data(),
           (receive.*displacements).data(), receive.types.data());
  };
  const auto invoke_reduction = [&](auto blocking_call, auto nonblocking_call, auto... root) {
    invoke(blocking_call, nonblocking_call, source, receive.data, receive.count, receive.type,
           call.op, root...);
  };
  switch (call.kind) {
    using enum collective_kind;
    case barrier: return invoke(MPI_Barrier, MPI_Ibarrier);
    case bcast:
      return invoke(MPI_Bcast, MPI_Ibcast, receive.data, receive.count, receive.type, call.root);
    case gather: return invoke_uniform(MPI_Gather, MPI_Igather, call.root);
    case gatherv: return invoke_gatherv(MPI_Gatherv, MPI_Igatherv, call.root);
    case scatter: return invoke_uniform(MPI_Scatter, MPI_Iscatter, call.root);
    case scatterv:
      return invoke(MPI_Scatterv, MPI_Iscatterv, source, send.counts.data(),
                    send.displacements.data(), send.type, receive.data, receive.count, receive.type,
                    call.root);
    case allgather: return invoke_uniform(MPI_Allgather, MPI_Iallgather);
    case allgatherv: return invoke_gatherv(MPI_Allgatherv, MPI_Iallgatherv);
    case alltoall: return invoke_uniform(MPI_Alltoall, MPI_Ialltoall);
    case alltoallv: return invoke_alltoallv(MPI_Alltoallv, MPI_Ialltoallv);
    case alltoallw:
      return invoke_alltoallw(MPI_Alltoallw, MPI_Ialltoallw,
                              &collective_buffer::byte_displacements);
    case reduce: return invoke_reduction(MPI_Reduce, MPI_Ireduce, call.root);
    case allreduce: return invoke_reduction(MPI_Allreduce, MPI_Iallreduce);
    case reduce_scatter_block:
      return invoke_reduction(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block);
    case reduce_scatter:
      return invoke(MPI_Reduce_scatter, MPI_Ireduce_scatter, source, receive.data,
                    send.counts.data(), receive.type, call.op);
    case scan: return invoke_reduction(MPI_Scan, MPI_Iscan);
    case exscan: return invoke_reduction(MPI_Exscan, MPI_Iexscan);
    case neighbor_allgather: return invoke_uniform(MPI_Neighbor_allgather, MPI_Ineighbor_allgather);
    case neighbor_allgatherv:
      return invoke_gatherv(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv);
    case neighbor_alltoall: return invoke_uniform(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall);
    case neighbor_alltoallv:
      return invoke_alltoallv(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv);
    case neighbor_alltoallw:
      return invoke_alltoallw(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw,
                              &collective_buffer::address_displacements);
  }
}

}  // namespace generated
