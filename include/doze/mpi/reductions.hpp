// The reductions of mpi::communicator. The requirements of collectives.hpp apply.
//
// `reduction_op` is an MPI_Op, or a stateless function object `T(T, T)` that does not throw.
// `send` may be mpi::in_place wherever MPI allows MPI_IN_PLACE.
#pragma once

#include <doze/mpi/collectives.hpp>
#include <doze/mpi/reduction.hpp>

namespace doze::detail {

class reductions : public collectives {
 public:
  /// Reduces `send` of all ranks into the root's `receive`.
  template <class Send, class Receive, class Op, class Token = default_token>
  auto async_reduce(Send&& send, Receive&& receive, Op reduction_op, int root,
                    Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::reduce, root}, std::forward<Token>(token),
        [input = make_send_or_in_place(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive)),
         reduction_op](named_op& op) {
          if (const int error = validate_reduce(op, input, output)) return error;
          const buffer_view& shape = op.peer == MPI_ROOT ? output : get_operands(input, output);
          return DOZE_MPI_LARGE(MPI_Ireduce)(input.data, output.data, shape.size(), shape.datatype,
                                             get_native_op<Send, Receive>(reduction_op), op.peer,
                                             op.comm->handle, &op.request);
        });
  }

  /// As async_reduce, with the result on every rank.
  template <class Send, class Receive, class Op, class Token = default_token>
  auto async_allreduce(Send&& send, Receive&& receive, Op reduction_op, Token&& token = {}) const {
    return async_collective({__func__, collective_table::allreduce}, std::forward<Token>(token),
                            [input = make_send_or_in_place(std::forward<Send>(send)),
                             output = make_receive_argument(std::forward<Receive>(receive)),
                             reduction_op](named_op& op) {
                              if (const int error = validate_allreduce(op, input, output))
                                return error;
                              return DOZE_MPI_LARGE(MPI_Iallreduce)(
                                  input.data, output.data, output.size(), output.datatype,
                                  get_native_op<Send, Receive>(reduction_op), op.comm->handle,
                                  &op.request);
                            });
  }

  /// Gives each rank the reduction over the ranks up to and including itself.
  template <class Send, class Receive, class Op, class Token = default_token>
  auto async_scan(Send&& send, Receive&& receive, Op reduction_op, Token&& token = {}) const {
    return async_collective({__func__, collective_table::scan}, std::forward<Token>(token),
                            [input = make_send_or_in_place(std::forward<Send>(send)),
                             output = make_receive_argument(std::forward<Receive>(receive)),
                             reduction_op](named_op& op) {
                              if (const int error = validate_scan(op, input, output)) return error;
                              return DOZE_MPI_LARGE(MPI_Iscan)(
                                  input.data, output.data, output.size(), output.datatype,
                                  get_native_op<Send, Receive>(reduction_op), op.comm->handle,
                                  &op.request);
                            });
  }

  /// As async_scan, excluding the rank's own operands. The result on rank 0 is undefined.
  template <class Send, class Receive, class Op, class Token = default_token>
  auto async_exscan(Send&& send, Receive&& receive, Op reduction_op, Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::exscan}, std::forward<Token>(token),
        [input = make_send_or_in_place(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive)),
         reduction_op](named_op& op) {
          const buffer_view& shape = op.comm->rank == 0 ? get_operands(input, output) : output;
          if (const int error = validate_scan(op, input, shape)) return error;
          return DOZE_MPI_LARGE(MPI_Iexscan)(input.data, output.data, shape.size(), shape.datatype,
                                             get_native_op<Send, Receive>(reduction_op),
                                             op.comm->handle, &op.request);
        });
  }

  /// Reduces, and gives each rank one equal block of the result. With mpi::in_place, the block
  /// overwrites the start of `receive`.
  template <class Send, class Receive, class Op, class Token = default_token>
  auto async_reduce_scatter_block(Send&& send, Receive&& receive, Op reduction_op,
                                  Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::reduce_scatter_block}, std::forward<Token>(token),
        [input = make_send_or_in_place(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive)),
         reduction_op](named_op& op) {
          if (const int error = validate_reduce_scatter_block(op, input, output)) return error;
          return DOZE_MPI_LARGE(MPI_Ireduce_scatter_block)(
              input.data, output.data, get_block_size(get_operands(input, output), op.comm->size),
              output.datatype, get_native_op<Send, Receive>(reduction_op), op.comm->handle,
              &op.request);
        });
  }

  /// As async_reduce_scatter_block, with blocks of different sizes. It ignores the displacements of
  /// `layout`.
  template <class Send, class Receive, class Op, class Token = default_token>
  auto async_reduce_scatter(Send&& send, Receive&& receive, const mpi::layout& layout,
                            Op reduction_op, Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::reduce_scatter}, std::forward<Token>(token),
        [input = make_send_or_in_place(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive)), reduction_op,
         blocks = layout_copy{layout}](named_op& op) {
          if (const int error = validate_reduce_scatter(op, input, output, blocks)) return error;
          return MPI_Ireduce_scatter(input.data, output.data, blocks.counts.data(), output.datatype,
                                     get_native_op<Send, Receive>(reduction_op), op.comm->handle,
                                     &op.request);
        });
  }

 protected:
  using collectives::collectives;
};

}  // namespace doze::detail
