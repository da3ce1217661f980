// The blocking MPI calls that create communicators. Each requires the engine's lock, is collective
// over `op.comm`, and returns an MPI error code or a value of mpi::error.
#pragma once

#include <span>

#include <doze/mpi/detail/named_op.hpp>

namespace doze::detail {

DOZE_API int split_communicator(named_op& op, int color, int key, MPI_Comm* created);

DOZE_API int create_cartesian(named_op& op, std::span<const int> extents,
                              std::span<const int> periodic, MPI_Comm* created);

DOZE_API int create_graph(named_op& op, std::span<const int> sources,
                          std::span<const int> destinations, MPI_Comm* created);

}  // namespace doze::detail
