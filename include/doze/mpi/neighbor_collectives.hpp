// The neighborhood collectives of mpi::communicator. The requirements of collectives.hpp apply.
//
// Errors: a communicator without a topology gives error::no_topology.
#pragma once

#include <doze/mpi/reductions.hpp>

namespace doze::detail {

class neighbor_collectives : public reductions {
 public:
  /// Sends `send` to every neighbor, and receives one block from each.
  template <class Send, class Receive, class Token = default_token>
  auto async_neighbor_allgather(Send&& send, Receive&& receive, Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::neighbor_allgather}, std::forward<Token>(token),
        [input = make_send_argument(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive))](named_op& op) {
          if (const int error = validate_neighbor_allgather(op, input, output)) return error;
          const buffer_view block = get_neighbor_block(output, op.comm->in_degree, input, 1);
          return DOZE_MPI_LARGE(MPI_Ineighbor_allgather)(input.data, input.size(), input.datatype,
                                                         block.data, block.size(), block.datatype,
                                                         op.comm->handle, &op.request);
        });
  }

  /// As async_neighbor_allgather, with blocks of different sizes.
  template <class Send, class Receive, class Token = default_token>
  auto async_neighbor_allgatherv(Send&& send, Receive&& receive, const mpi::layout& layout,
                                 Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::neighbor_allgatherv}, std::forward<Token>(token),
        [input = make_send_argument(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive)),
         blocks = layout_copy{layout}](named_op& op) {
          if (const int error = validate_neighbor_allgatherv(op, input, output, blocks)) {
            return error;
          }
          return MPI_Ineighbor_allgatherv(
              input.data, get_int_count(input), input.datatype, output.data, blocks.counts.data(),
              blocks.displacements.data(), output.datatype, op.comm->handle, &op.request);
        });
  }

  /// Sends one block to each neighbor, and receives one from each.
  template <class Send, class Receive, class Token = default_token>
  auto async_neighbor_alltoall(Send&& send, Receive&& receive, Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::neighbor_alltoall}, std::forward<Token>(token),
        [input = make_send_argument(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive))](named_op& op) {
          if (const int error = validate_neighbor_alltoall(op, input, output)) return error;
          const int in_degree = op.comm->in_degree;
          const int out_degree = op.comm->out_degree;
          const buffer_view sent = get_neighbor_block(input, out_degree, output, in_degree);
          const buffer_view received = get_neighbor_block(output, in_degree, input, out_degree);
          return DOZE_MPI_LARGE(MPI_Ineighbor_alltoall)(
              sent.data, sent.size(), sent.datatype, received.data, received.size(),
              received.datatype, op.comm->handle, &op.request);
        });
  }

  /// As async_neighbor_alltoall, with blocks of different sizes.
  template <class Send, class Receive, class Token = default_token>
  auto async_neighbor_alltoallv(Send&& send, const mpi::layout& send_layout, Receive&& receive,
                                const mpi::layout& receive_layout, Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::neighbor_alltoallv}, std::forward<Token>(token),
        [input = make_send_argument(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive)),
         input_blocks = layout_copy{send_layout},
         output_blocks = layout_copy{receive_layout}](named_op& op) {
          if (const int error =
                  validate_neighbor_alltoallv(op, input, input_blocks, output, output_blocks)) {
            return error;
          }
          return MPI_Ineighbor_alltoallv(
              input.data, input_blocks.counts.data(), input_blocks.displacements.data(),
              input.datatype, output.data, output_blocks.counts.data(),
              output_blocks.displacements.data(), output.datatype, op.comm->handle, &op.request);
        });
  }

  /// As async_neighbor_alltoall, with blocks of different datatypes.
  template <class Send, class Receive, class Token = default_token>
  auto async_neighbor_alltoallw(Send&& send, const mpi::typed_layout& send_layout,
                                Receive&& receive, const mpi::typed_layout& receive_layout,
                                Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::neighbor_alltoallw}, std::forward<Token>(token),
        [input = make_send_argument(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive)),
         input_blocks = typed_layout_copy{send_layout},
         output_blocks = typed_layout_copy{receive_layout}](named_op& op) {
          if (const int error =
                  validate_neighbor_alltoallw(op, input, input_blocks, output, output_blocks)) {
            return error;
          }
          return MPI_Ineighbor_alltoallw(
              input.data, input_blocks.counts.data(), input_blocks.wide_displacements.data(),
              input_blocks.datatypes.data(), output.data, output_blocks.counts.data(),
              output_blocks.wide_displacements.data(), output_blocks.datatypes.data(),
              op.comm->handle, &op.request);
        });
  }

 protected:
  using reductions::reductions;
};

}  // namespace doze::detail
