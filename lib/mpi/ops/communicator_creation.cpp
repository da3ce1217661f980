#include <doze/mpi/detail/communicator_creation.hpp>

#include <vector>

#include <doze/mpi/detail/entry_points.hpp>

#include "mpi/ops/error_messages.hpp"

namespace doze::detail {

MPI_Comm require_communicator(const char* function_name, MPI_Comm comm) {
  if (comm != MPI_COMM_NULL) return comm;
  throw system_error{format_error(mpi::error::invalid_communicator, function_name,
                                  "the communicator handle is MPI_COMM_NULL")};
}

int split_communicator(named_op& op, int color, int key, MPI_Comm* created) {
  // A rank with an invalid color still makes the call, because the other members block in it.
  const int code = MPI_Comm_split(op.comm->handle, color < 0 ? MPI_UNDEFINED : color, key, created);
  if (color >= 0 || color == MPI_UNDEFINED) return code;
  return fail_op(op, mpi::error::invalid_color, "color {} is negative, and is not MPI_UNDEFINED",
                 color);
}

int create_cartesian(named_op& op, std::span<const int> extents, std::span<const int> periodic,
                     MPI_Comm* created) {
  if (extents.size() != periodic.size()) {
    return fail_op(op, mpi::error{MPI_ERR_DIMS}, "periodic has size {}, and extents has size {}",
                   periodic.size(), extents.size());
  }
  return MPI_Cart_create(op.comm->handle, static_cast<int>(extents.size()), extents.data(),
                         periodic.data(), 0, created);
}

int create_graph(named_op& op, std::span<const int> sources, std::span<const int> destinations,
                 MPI_Comm* created) {
  // Equal weights replace MPI_UNWEIGHTED, a small integer address that causes compiler warnings.
  const std::vector<int> weights(sources.size() + destinations.size() + 1, 1);
  return MPI_Dist_graph_create_adjacent(op.comm->handle, static_cast<int>(sources.size()),
                                        sources.data(), weights.data(),
                                        static_cast<int>(destinations.size()), destinations.data(),
                                        weights.data(), MPI_INFO_NULL, 0, created);
}

}  // namespace doze::detail
