#pragma once

#include <memory>
#include <optional>

#include <doze/mpi/detail/named_op.hpp>
#include <doze/mpi/detail/operation_info.hpp>

namespace doze::detail {

/// The state of an mpi::persistent_request, shared with the operation that has started it. The
/// engine's lock guards `handle` and `active_op`.
struct DOZE_API persistent_state {
  /// Creates the MPI request, which is partitioned if `partitions` has a value. `direction` is
  /// op_kind::send or op_kind::receive. Throws system_error for an invalid argument.
  persistent_state(mpi_source& owner, std::shared_ptr<const comm_info> communicator,
                   const operation_info& operation, op_kind direction, const buffer_view& buffer,
                   std::optional<int> partitions);
  persistent_state(const persistent_state&) = delete;
  persistent_state& operator=(const persistent_state&) = delete;
  ~persistent_state();

  /// Call this from start(). The first call starts the request, and the second sets step::done.
  int advance(named_op& op);

  /// Calls MPI_Pready. Throws system_error.
  void mark_ready(int partition) const;

  mpi_source* source;
  std::shared_ptr<const comm_info> comm;
  operation_info info;
  std::size_t bytes = 0;
  int send_partition_count = 0;  // Zero unless this is a partitioned send.
  MPI_Request handle = MPI_REQUEST_NULL;
  request_op* active_op = nullptr;
};

}  // namespace doze::detail
