#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include <doze/mpi/detail/collective_resource.hpp>

namespace doze::detail {

/// The element type of a window.
struct window_element {
  MPI_Datatype datatype = MPI_DATATYPE_NULL;
  std::size_t size = 0;     // In bytes.
  bool is_numeric = false;  // Whether MPI defines which built-in operations apply to it.
  void (*initialize)(void* elements, std::size_t count) = nullptr;
};

/// The part of mpi::window that does not depend on the element type. Functions that return an
/// error code require the engine's lock.
class DOZE_API window_state : public collective_resource {
 public:
  static constexpr const char* type_name = "window";

  window_state() noexcept : collective_resource(type_name) {}

  /// Allocates `count` elements and opens a shared access epoch. Blocks, and is collective.
  int open(named_op& op, MPI_Comm comm, std::size_t count, const window_element& element);
  /// Closes the epoch and frees the window. Blocks, and is collective.
  int close();

  /// Validates an access of `count` elements at `offset` of rank `op.peer`, and sets `op.bytes`.
  int validate_access(named_op& op, std::size_t offset, std::size_t count) const noexcept;
  /// Validates that `reduction_op` is defined for the element type.
  int validate_reduction(named_op& op, MPI_Op reduction_op);

  /// The first step of a flush. It reads one element from the target into `scratch`.
  int start_flush(named_op& op, void* scratch) const;
  /// The second step, after the read has shown that the target is making progress.
  int finish_flush(named_op& op) const;

  [[nodiscard]] MPI_Win native_handle() const noexcept { return handle_; }
  [[nodiscard]] MPI_Datatype get_datatype() const noexcept { return element_.datatype; }
  [[nodiscard]] void* get_local_data() const noexcept { return local_data_; }
  [[nodiscard]] std::size_t get_local_count() const noexcept { return local_count_; }

 private:
  int exchange_counts(named_op& op, MPI_Comm comm, std::size_t count);

  MPI_Win handle_ = MPI_WIN_NULL;
  window_element element_;
  MPI_Op last_valid_op_ = MPI_REPLACE;
  void* local_data_ = nullptr;
  std::size_t local_count_ = 0;
  std::vector<std::uint64_t> element_counts_;  // Indexed by rank.
};

}  // namespace doze::detail
