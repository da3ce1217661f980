#pragma once

#include <doze/mpi/detail/request_op.hpp>

#include "mpi/wakeup/rank_group.hpp"

namespace doze::detail {

/// Queries MPI, and changes nothing in the communicator. Needs the engine's lock.
std::shared_ptr<const comm_info> query_communicator(MPI_Comm comm);

/// Describes an operation to the wake-up protocol. `peer` is a rank in `comm`, or a special value.
inline shared_operation make_shared_operation(
    operation_type type, const comm_info& comm, int peer, std::size_t byte_count = 0,
    collective_dependency dependency = collective_dependency::none) noexcept {
  const bool is_rank = peer >= 0 && peer < comm.peer_count;
  const int world_rank = is_rank ? comm.group->get_world_rank(peer) : shared_operation::any_member;
  if (type == operation_type::collective) {
    const bool moves_data = byte_count != 0 || dependency == collective_dependency::barrier;
    const bool lacks_root = dependency == collective_dependency::root && !is_rank;
    if (!moves_data || lacks_root || comm.is_inter) dependency = collective_dependency::none;
    return {type, dependency, world_rank, comm.group.get()};
  }
  const bool is_wildcard = peer == MPI_ANY_SOURCE && type != operation_type::send;
  if (!is_rank && !is_wildcard) {
    return {peer == MPI_PROC_NULL ? operation_type::local : operation_type::unnotified};
  }
  return {type, collective_dependency::none, world_rank, comm.group.get(), byte_count};
}

/// Returns the world rank from which a completed `operation` has received a message, or any_member.
/// `status` is needed only for a wildcard, or if the receive may have been cancelled.
inline int get_message_source(const shared_operation& operation, const MPI_Status* status,
                              bool may_be_cancelled = false) noexcept {
  if (operation.type != operation_type::receive) return shared_operation::any_member;
  if (may_be_cancelled) {
    int is_cancelled = 1;
    if (status != nullptr) PMPI_Test_cancelled(status, &is_cancelled);
    if (is_cancelled != 0) return shared_operation::any_member;
  }
  if (operation.peer != shared_operation::any_member) return operation.peer;
  return status != nullptr && status->MPI_SOURCE >= 0
             ? operation.group->get_world_rank(status->MPI_SOURCE)
             : shared_operation::any_member;
}

}  // namespace doze::detail
