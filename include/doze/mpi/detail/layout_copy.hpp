#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include <doze/detail/config.hpp>
#include <doze/mpi/layout.hpp>

namespace doze::detail {

/// An operation's copy of an mpi::layout. It makes one allocation, from the operation pool.
struct DOZE_API layout_copy {
  explicit layout_copy(const mpi::layout& original) : layout_copy(original, 0) {}

  std::span<const int> counts;
  std::span<const int> displacements;

 protected:
  /// Reserves `prefix_bytes` at the start of the allocation for the derived class.
  layout_copy(const mpi::layout& original, std::size_t prefix_bytes);

  std::shared_ptr<std::max_align_t[]> storage_;  // NOLINT(*-c-arrays)
};

struct DOZE_API typed_layout_copy : layout_copy {
  explicit typed_layout_copy(const mpi::typed_layout& original);

  std::span<const MPI_Aint> wide_displacements;  // MPI_Ineighbor_alltoallw takes MPI_Aint.
  std::span<const MPI_Datatype> datatypes;
};

}  // namespace doze::detail
