#include "mpi/ops/argument_validator.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "mpi/ops/transfer_validation.hpp"
#include "os/assert.hpp"

namespace doze::detail {

argument_validator& argument_validator::require_root() {
  const int root = op_.peer;
  const bool is_in_root_group = comm_.is_inter && (root == MPI_ROOT || root == MPI_PROC_NULL);
  if (is_active() && !is_in_root_group && (root < 0 || root >= comm_.peer_count)) {
    error_ = fail_op(op_, mpi::error::invalid_root, "root {} is outside the communicator ({} {})",
                     root, comm_.is_inter ? "remote size" : "size", comm_.peer_count);
  }
  return *this;
}

argument_validator& argument_validator::require_topology() {
  if (is_active() && comm_.in_degree < 0) {
    error_ = fail_op(op_, mpi::error::no_topology,
                     "the communicator has no Cartesian or graph topology");
  }
  return *this;
}

argument_validator& argument_validator::require_intracommunicator() {
  return require_size(!comm_.is_inter, "the operation is not defined on an intercommunicator");
}

argument_validator& argument_validator::restrict_to_root() noexcept {
  applies_ = op_.peer == (comm_.is_inter ? MPI_ROOT : comm_.rank);
  is_non_root_ = false;
  return *this;
}

argument_validator& argument_validator::restrict_to_participants() noexcept {
  applies_ = op_.peer >= 0;
  is_non_root_ = op_.peer != comm_.rank;
  return *this;
}

// Returns the number of bytes that the buffer transfers, which excludes a struct's padding.
std::size_t argument_validator::validate_and_measure(const named_buffer& buffer) {
  std::size_t bytes = 0;
  if (!is_active()) return bytes;
  if (check_buffer({buffer.data, buffer.count, buffer.datatype, 0}, bytes) != MPI_SUCCESS) {
    error_ = set_error(op_, make_buffer_error(op_.get_function_name(), buffer.name, buffer));
  } else if (is_in_place(buffer) && comm_.is_inter) {
    error_ =
        fail_op(op_, mpi::error::invalid_buffer,
                "{} is mpi::in_place, which is not valid on an intercommunicator", buffer.name);
  } else if (is_in_place(buffer) && is_non_root_) {
    error_ = fail_op(op_, mpi::error::invalid_buffer,
                     "{} is mpi::in_place on rank {}, which is not the root ({})", buffer.name,
                     comm_.rank, op_.peer);
  }
  op_.bytes = std::max(op_.bytes, bytes);
  return bytes;
}

argument_validator& argument_validator::require_valid(const named_buffer& buffer) {
  validate_and_measure(buffer);
  return *this;
}

argument_validator& argument_validator::require_same_datatype(const named_buffer& send,
                                                              const named_buffer& receive) {
  if (is_active() && send.datatype != receive.datatype) {
    error_ = fail_op(op_, mpi::error::size_mismatch, "{} datatype {} differs from {} datatype {}",
                     send.name, get_datatype_name(send.datatype), receive.name,
                     get_datatype_name(receive.datatype));
  }
  return *this;
}

argument_validator& argument_validator::require_same_shape(const named_buffer& send,
                                                           const named_buffer& receive) {
  if (is_in_place(send)) return require_valid(send).require_valid(receive);
  return require_valid(receive)
      .require_size(send.count == receive.count, "{} count {} differs from {} count {}", send.name,
                    send.count, receive.name, receive.count)
      .require_same_datatype(send, receive);
}

void argument_validator::require_divisible(const named_buffer& buffer, int block_count) {
  if (!is_active() || block_count == 0) return;
  require_size(buffer.count % block_count == 0, "{} count {} does not divide into {} equal blocks",
               buffer.name, buffer.count, block_count);
}

argument_validator& argument_validator::require_blocks(const named_buffer& buffer, int block_count,
                                                       const named_buffer& block) {
  const std::size_t block_bytes = validate_and_measure(block);
  const std::size_t bytes = validate_and_measure(buffer);
  require_divisible(buffer, block_count);
  // The two groups of an intercommunicator may send blocks of different sizes.
  if (block_count == 0 || is_in_place(block) || comm_.is_inter) return *this;
  const std::size_t expected_bytes = block_bytes * static_cast<std::size_t>(block_count);
  return require_size(bytes == expected_bytes,
                      "{} has {} bytes, expected {} ({} blocks of the size of the {})", buffer.name,
                      bytes, expected_bytes, block_count, block.name);
}

argument_validator& argument_validator::require_equal_blocks(const named_buffer& send,
                                                             int send_block_count,
                                                             const named_buffer& receive,
                                                             int receive_block_count) {
  const std::size_t send_bytes = validate_and_measure(send);
  const std::size_t receive_bytes = validate_and_measure(receive);
  require_divisible(send, send_block_count);
  require_divisible(receive, receive_block_count);
  if (is_in_place(send) || comm_.is_inter) return *this;
  return require_size(send_bytes * static_cast<std::size_t>(receive_block_count) ==
                          receive_bytes * static_cast<std::size_t>(send_block_count),
                      "the block sizes of {} ({} bytes in {} blocks) and {} ({} bytes in {} "
                      "blocks) differ",
                      send.name, send_bytes, send_block_count, receive.name, receive_bytes,
                      receive_block_count);
}

void argument_validator::require_entry_count(const named_buffer& buffer, const char* field,
                                             std::size_t entry_count, int block_count) {
  require_size(std::cmp_equal(entry_count, block_count),
               "the layout of the {} has {} {}, expected {}", buffer.name, entry_count, field,
               block_count);
}

argument_validator& argument_validator::require_in_bounds(const named_buffer& buffer,
                                                          const layout_copy& layout,
                                                          int block_count) {
  require_valid(buffer);
  if (is_in_place(buffer)) return *this;
  require_entry_count(buffer, "counts", layout.counts.size(), block_count);
  require_entry_count(buffer, "displacements", layout.displacements.size(), block_count);
  for (std::size_t i = 0; is_active() && i < layout.counts.size(); ++i) {
    const std::int64_t displacement = layout.displacements[i];
    const int count = layout.counts[i];
    require_size(
        count == 0 || (count > 0 && displacement >= 0 && displacement + count <= buffer.count),
        "block {} (count {}, displacement {}) is outside the {} (count {})", i, count, displacement,
        buffer.name, buffer.count);
  }
  return *this;
}

argument_validator& argument_validator::require_in_bounds(const named_buffer& buffer,
                                                          const typed_layout_copy& layout,
                                                          int block_count) {
  require_valid(buffer);
  if (is_in_place(buffer)) return *this;
  require_entry_count(buffer, "counts", layout.counts.size(), block_count);
  require_entry_count(buffer, "displacements", layout.displacements.size(), block_count);
  require_entry_count(buffer, "datatypes", layout.datatypes.size(), block_count);
  const MPI_Aint buffer_bytes = buffer.count * static_cast<MPI_Aint>(buffer.element_size);
  for (std::size_t i = 0; is_active() && i < layout.counts.size(); ++i) {
    const int count = layout.counts[i];
    const buffer_view block{nullptr, count, layout.datatypes[i], 0};
    std::size_t block_bytes = 0;
    if (check_buffer(block, block_bytes) != MPI_SUCCESS) {
      const std::string parameter = std::format("{} block {}", buffer.name, i);
      error_ = set_error(op_, make_buffer_error(op_.get_function_name(), parameter.c_str(), block));
      break;
    }
    op_.bytes = std::max(op_.bytes, block_bytes);
    // The size of the memory behind a raw buffer is unknown.
    if (count == 0 || buffer.element_size == 0) continue;
    MPI_Aint lower_bound = 0;
    MPI_Aint extent = 0;
    MPI_Aint true_extent = 0;
    MPI_Type_get_extent(block.datatype, &lower_bound, &extent);
    MPI_Type_get_true_extent(block.datatype, &lower_bound, &true_extent);
    const MPI_Aint begin = layout.displacements[i] + lower_bound;
    const MPI_Aint end = begin + ((count - 1) * extent) + true_extent;
    require_size(begin >= 0 && end <= buffer_bytes,
                 "block {} (bytes {} to {}) is outside the {} ({} bytes)", i, begin, end,
                 buffer.name, buffer_bytes);
  }
  return *this;
}

argument_validator& argument_validator::require_packed(const named_buffer& buffer,
                                                       const layout_copy& layout, int block_count) {
  require_valid(buffer);
  require_entry_count(buffer, "counts", layout.counts.size(), block_count);
  std::int64_t total = 0;
  for (std::size_t i = 0; is_active() && i < layout.counts.size(); ++i) {
    require_size(layout.counts[i] >= 0, "block {} has the negative count {}", i, layout.counts[i]);
    total += layout.counts[i];
  }
  return require_size(total <= buffer.count,
                      "the sum of the layout's counts ({}) exceeds {} count {}", total, buffer.name,
                      buffer.count);
}

argument_validator& argument_validator::require_disjoint(const layout_copy& layout) {
  if (!is_active()) return *this;
  DOZE_ASSERT(layout.counts.size() == layout.displacements.size());
  static std::vector<std::size_t> indices;  // Guarded by the engine's lock.
  indices.clear();
  for (std::size_t i = 0; i < layout.counts.size(); ++i) {
    if (layout.counts[i] > 0) indices.push_back(i);
  }
  const auto get_displacement = [&](std::size_t index) { return layout.displacements[index]; };
  const auto extends_into = [&](std::size_t index, std::size_t next_index) {
    return layout.counts[index] > get_displacement(next_index) - get_displacement(index);
  };
  // Most layouts are in ascending order, and need no sort.
  if (std::ranges::adjacent_find(indices, extends_into) == indices.end()) return *this;
  std::ranges::sort(indices, {}, get_displacement);
  const auto overlap = std::ranges::adjacent_find(indices, extends_into);
  if (overlap == indices.end()) return *this;
  const auto [first, second] = std::minmax(overlap[0], overlap[1]);
  error_ = fail_op(op_, mpi::error::overlapping_blocks,
                   "receive blocks {} (count {}, displacement {}) and {} (count {}, displacement "
                   "{}) overlap",
                   first, layout.counts[first], get_displacement(first), second,
                   layout.counts[second], get_displacement(second));
  return *this;
}

argument_validator& argument_validator::require_own_block(const named_buffer& buffer,
                                                          const layout_copy& layout,
                                                          const named_buffer& block) {
  if (!is_active() || comm_.is_inter || is_in_place(block)) return *this;
  DOZE_ASSERT(std::ssize(layout.counts) == comm_.size);
  named_buffer own_block = buffer;
  own_block.count = layout.counts[static_cast<std::size_t>(comm_.rank)];
  const std::size_t expected_bytes = validate_and_measure(own_block);
  const std::size_t bytes = validate_and_measure(block);
  return require_size(bytes == expected_bytes, "{} has {} bytes, expected {} (block {} of the {})",
                      block.name, bytes, expected_bytes, comm_.rank, buffer.name);
}

}  // namespace doze::detail
