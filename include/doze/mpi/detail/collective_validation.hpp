// Validates the arguments of each collective before they are passed to MPI.
//
// Every function requires the engine's lock, and sets `op.bytes`. It returns MPI_SUCCESS, or sets
// the error message of `op` and returns a value of mpi::error. The root is `op.peer`.
#pragma once

#include <climits>

#include <doze/mpi/detail/buffer_argument.hpp>
#include <doze/mpi/detail/layout_copy.hpp>
#include <doze/mpi/detail/named_op.hpp>

namespace doze::detail {

DOZE_API int validate_broadcast(named_op& op, const buffer_view& buffer);
DOZE_API int validate_gather(named_op& op, const buffer_view& send, const buffer_view& receive);
DOZE_API int validate_gatherv(named_op& op, const buffer_view& send, const buffer_view& receive,
                              const layout_copy& layout);
DOZE_API int validate_scatter(named_op& op, const buffer_view& send, const buffer_view& receive);
DOZE_API int validate_scatterv(named_op& op, const buffer_view& send, const layout_copy& layout,
                               const buffer_view& receive);
DOZE_API int validate_allgather(named_op& op, const buffer_view& send, const buffer_view& receive);
DOZE_API int validate_allgatherv(named_op& op, const buffer_view& send, const buffer_view& receive,
                                 const layout_copy& layout);
DOZE_API int validate_alltoall(named_op& op, const buffer_view& send, const buffer_view& receive);
DOZE_API int validate_alltoallv(named_op& op, const buffer_view& send,
                                const layout_copy& send_layout, const buffer_view& receive,
                                const layout_copy& receive_layout);
DOZE_API int validate_alltoallw(named_op& op, const buffer_view& send,
                                const typed_layout_copy& send_layout, const buffer_view& receive,
                                const typed_layout_copy& receive_layout);

DOZE_API int validate_reduce(named_op& op, const buffer_view& send, const buffer_view& receive);
DOZE_API int validate_allreduce(named_op& op, const buffer_view& send, const buffer_view& receive);
DOZE_API int validate_scan(named_op& op, const buffer_view& send, const buffer_view& receive);
DOZE_API int validate_reduce_scatter_block(named_op& op, const buffer_view& send,
                                           const buffer_view& receive);
DOZE_API int validate_reduce_scatter(named_op& op, const buffer_view& send,
                                     const buffer_view& receive, const layout_copy& layout);

DOZE_API int validate_neighbor_allgather(named_op& op, const buffer_view& send,
                                         const buffer_view& receive);
DOZE_API int validate_neighbor_allgatherv(named_op& op, const buffer_view& send,
                                          const buffer_view& receive, const layout_copy& layout);
DOZE_API int validate_neighbor_alltoall(named_op& op, const buffer_view& send,
                                        const buffer_view& receive);
DOZE_API int validate_neighbor_alltoallv(named_op& op, const buffer_view& send,
                                         const layout_copy& send_layout, const buffer_view& receive,
                                         const layout_copy& receive_layout);
DOZE_API int validate_neighbor_alltoallw(named_op& op, const buffer_view& send,
                                         const typed_layout_copy& send_layout,
                                         const buffer_view& receive,
                                         const typed_layout_copy& receive_layout);

/// Returns the element count of one of `block_count` equal blocks of `buffer`.
inline count_type get_block_size(const buffer_view& buffer, int block_count) noexcept {
  return block_count > 0 ? buffer.size() / block_count : 0;
}

/// Returns the first of the `degree` blocks of `buffer`. MPI requires the block sizes of both
/// directions to match even if `degree` is 0, so the opposite direction then supplies the size.
inline buffer_view get_neighbor_block(const buffer_view& buffer, int degree,
                                      const buffer_view& opposite, int opposite_degree) noexcept {
  static constinit char unused = 0;  // MPICH rejects a null buffer whose count is not 0.
  if (degree > 0)
    return {buffer.data, get_block_size(buffer, degree), buffer.datatype, buffer.element_size};
  return {&unused, get_block_size(opposite, opposite_degree), opposite.datatype,
          opposite.element_size};
}

/// Returns the count for an MPI call that takes an int. If it does not fit, returns -1, which MPI
/// rejects.
inline int get_int_count(const buffer_view& buffer) noexcept {
  return buffer.count <= INT_MAX ? static_cast<int>(buffer.count) : -1;
}

/// Returns the buffer that contains this rank's operands of a reduction.
inline const buffer_view& get_operands(const buffer_view& send,
                                       const buffer_view& receive) noexcept {
  return is_in_place(send) ? receive : send;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

}  // namespace doze::detail
