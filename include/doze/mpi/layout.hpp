// The position of each rank's block in the buffer of a collective.
#pragma once

#include <mpi.h>

#include <numeric>
#include <utility>
#include <vector>

namespace doze::mpi {

/// The equivalent of MPI_IN_PLACE.
inline constexpr struct in_place_t {
} in_place;

/// A count and a displacement, both in elements, for each rank or neighbor.
struct layout {
  layout() = default;

  /// Describes contiguous blocks in rank order.
  explicit layout(std::vector<int> block_counts)
      : counts(std::move(block_counts)), displacements(counts.size()) {
    // The sum is unsigned, so that an overflow gives an invalid layout, not undefined behavior.
    std::exclusive_scan(counts.begin(), counts.end(), displacements.begin(), 0U);
  }

  layout(std::vector<int> block_counts, std::vector<int> block_displacements)
      : counts(std::move(block_counts)), displacements(std::move(block_displacements)) {}

  std::vector<int> counts;
  std::vector<int> displacements;
};

/// A layout with a datatype for each block. Its displacements are in bytes.
struct typed_layout : layout {
  typed_layout() = default;
  typed_layout(std::vector<int> block_counts, std::vector<int> byte_displacements,
               std::vector<MPI_Datatype> block_datatypes)
      : layout(std::move(block_counts), std::move(byte_displacements)),
        datatypes(std::move(block_datatypes)) {}

  std::vector<MPI_Datatype> datatypes;
};

}  // namespace doze::mpi
