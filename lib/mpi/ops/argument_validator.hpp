#pragma once

#include <doze/mpi/detail/collective_validation.hpp>

#include "mpi/ops/error_messages.hpp"

namespace doze::detail {

/// A buffer argument with its name in error messages.
struct named_buffer : buffer_view {
  const char* name;
};

/// A chain of checks on the arguments of a collective, which records the first error. It also sets
/// `op.bytes` to the size of the largest buffer. Requires the engine's lock.
class argument_validator {
 public:
  explicit argument_validator(named_op& op) noexcept : op_(op), comm_(*op.comm) {}

  /// `op.peer` is a valid root.
  argument_validator& require_root();
  argument_validator& require_topology();
  argument_validator& require_intracommunicator();

  /// Applies the following checks only at the root.
  argument_validator& restrict_to_root() noexcept;
  /// Applies the following checks only at the ranks that exchange a block with the root. On an
  /// intracommunicator, those include the root itself.
  argument_validator& restrict_to_participants() noexcept;

  /// The count and the datatype are valid, and the buffer is in place only where MPI allows it.
  argument_validator& require_valid(const named_buffer& buffer);
  argument_validator& require_same_datatype(const named_buffer& send, const named_buffer& receive);
  /// Both have the same count and datatype, unless `send` is in place.
  argument_validator& require_same_shape(const named_buffer& send, const named_buffer& receive);
  /// `buffer` consists of `block_count` blocks. Each is as large as `block`, unless that is in
  /// place.
  argument_validator& require_blocks(const named_buffer& buffer, int block_count,
                                     const named_buffer& block);
  /// Both consist of blocks of the same size. `send` may be in place.
  argument_validator& require_equal_blocks(const named_buffer& send, int send_block_count,
                                           const named_buffer& receive, int receive_block_count);

  /// `layout` has `block_count` blocks, all within `buffer`, unless that is in place.
  argument_validator& require_in_bounds(const named_buffer& buffer, const layout_copy& layout,
                                        int block_count);
  argument_validator& require_in_bounds(const named_buffer& buffer, const typed_layout_copy& layout,
                                        int block_count);
  /// As require_in_bounds(), for contiguous blocks. The displacements are ignored.
  argument_validator& require_packed(const named_buffer& buffer, const layout_copy& layout,
                                     int block_count);
  /// No two blocks of `layout` overlap. This must follow require_in_bounds().
  argument_validator& require_disjoint(const layout_copy& layout);
  /// On an intracommunicator, this rank's block of `buffer` is as large as `block`. This must
  /// follow require_in_bounds().
  argument_validator& require_own_block(const named_buffer& buffer, const layout_copy& layout,
                                        const named_buffer& block);

  /// Fails with error::size_mismatch and the formatted message unless `condition` is true.
  template <class... Args>
  argument_validator& require_size(bool condition, std::format_string<Args&...> format,
                                   Args... arguments) {
    if (is_active() && !condition) {
      error_ = fail_op<Args...>(op_, mpi::error::size_mismatch, format, arguments...);
    }
    return *this;
  }

  /// Returns the first error, or MPI_SUCCESS.
  [[nodiscard]] int get_error() const noexcept { return error_; }

 private:
  [[nodiscard]] bool is_active() const noexcept { return applies_ && error_ == MPI_SUCCESS; }
  std::size_t validate_and_measure(const named_buffer& buffer);
  void require_divisible(const named_buffer& buffer, int block_count);
  void require_entry_count(const named_buffer& buffer, const char* field, std::size_t entry_count,
                           int block_count);

  named_op& op_;
  const comm_info& comm_;
  int error_ = MPI_SUCCESS;
  bool applies_ = true;       // Whether the current checks apply to this rank.
  bool is_non_root_ = false;  // Whether they check a buffer that only the root may pass in place.
};

}  // namespace doze::detail
