// The collectives of mpi::communicator that move data.
//
// `send` must satisfy mpi::send_buffer, and `receive` must satisfy mpi::receive_buffer.
//
// Signature: `void(error_code)`.
// Lifetimes: buffers are borrowed until the handler runs, except that the operation owns an rvalue
// that it sends. Layouts are copied.
// Cancellation: ignored, because MPI cannot cancel a collective.
// Thread safety: see mpi::communicator.
// Errors: inconsistent sizes give error::size_mismatch, and an invalid root error::invalid_root,
// before MPI is called.
#pragma once

#include <doze/mpi/detail/call_op.hpp>
#include <doze/mpi/detail/collective_validation.hpp>
#include <doze/mpi/point_to_point.hpp>

namespace doze::detail {

class collectives : public point_to_point {
 public:
  /// Completes when every rank has entered the barrier.
  template <class Token = default_token>
  auto async_barrier(Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::barrier_collective}, std::forward<Token>(token),
        [](named_op& op) { return MPI_Ibarrier(op.comm->handle, &op.request); });
  }

  /// Copies the root's `buffer` to that of every other rank.
  template <class Buffer, class Token = default_token>
  auto async_broadcast(Buffer&& buffer, int root, Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::broadcast, root}, std::forward<Token>(token),
        [view = make_receive_argument(std::forward<Buffer>(buffer))](named_op& op) {
          if (const int error = validate_broadcast(op, view)) return error;
          return DOZE_MPI_LARGE(MPI_Ibcast)(view.data, view.size(), view.datatype, op.peer,
                                            op.comm->handle, &op.request);
        });
  }

  /// Stores each rank's `send` in one block of the root's `receive`. At the root, `send` may be
  /// mpi::in_place.
  template <class Send, class Receive, class Token = default_token>
  auto async_gather(Send&& send, Receive&& receive, int root, Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::gather, root}, std::forward<Token>(token),
        [input = make_send_or_in_place(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive))](named_op& op) {
          if (const int error = validate_gather(op, input, output)) return error;
          return DOZE_MPI_LARGE(MPI_Igather)(input.data, input.size(), input.datatype, output.data,
                                             get_block_size(output, op.comm->peer_count),
                                             output.datatype, op.peer, op.comm->handle,
                                             &op.request);
        });
  }

  /// As async_gather, with blocks of different sizes. Only the root uses `layout`.
  template <class Send, class Receive, class Token = default_token>
  auto async_gatherv(Send&& send, Receive&& receive, const mpi::layout& layout, int root,
                     Token&& token = {}) const {
    return async_collective({__func__, collective_table::gatherv, root}, std::forward<Token>(token),
                            [input = make_send_or_in_place(std::forward<Send>(send)),
                             output = make_receive_argument(std::forward<Receive>(receive)),
                             blocks = layout_copy{layout}](named_op& op) {
                              if (const int error = validate_gatherv(op, input, output, blocks))
                                return error;
                              return MPI_Igatherv(input.data, get_int_count(input), input.datatype,
                                                  output.data, blocks.counts.data(),
                                                  blocks.displacements.data(), output.datatype,
                                                  op.peer, op.comm->handle, &op.request);
                            });
  }

  /// Stores one block of the root's `send` in each rank's `receive`. At the root, `receive` may be
  /// mpi::in_place.
  template <class Send, class Receive, class Token = default_token>
  auto async_scatter(Send&& send, Receive&& receive, int root, Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::scatter, root}, std::forward<Token>(token),
        [input = make_send_argument(std::forward<Send>(send)),
         output = make_receive_or_in_place(std::forward<Receive>(receive))](named_op& op) {
          if (const int error = validate_scatter(op, input, output)) return error;
          return DOZE_MPI_LARGE(MPI_Iscatter)(
              input.data, get_block_size(input, op.comm->peer_count), input.datatype, output.data,
              output.size(), output.datatype, op.peer, op.comm->handle, &op.request);
        });
  }

  /// As async_scatter, with blocks of different sizes. Only the root uses `layout`.
  template <class Send, class Receive, class Token = default_token>
  auto async_scatterv(Send&& send, const mpi::layout& layout, Receive&& receive, int root,
                      Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::scatterv, root}, std::forward<Token>(token),
        [input = make_send_argument(std::forward<Send>(send)),
         output = make_receive_or_in_place(std::forward<Receive>(receive)),
         blocks = layout_copy{layout}](named_op& op) {
          if (const int error = validate_scatterv(op, input, blocks, output)) return error;
          return MPI_Iscatterv(input.data, blocks.counts.data(), blocks.displacements.data(),
                               input.datatype, output.data, get_int_count(output), output.datatype,
                               op.peer, op.comm->handle, &op.request);
        });
  }

  /// As async_gather, with the result on every rank. `send` may be mpi::in_place.
  template <class Send, class Receive, class Token = default_token>
  auto async_allgather(Send&& send, Receive&& receive, Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::allgather}, std::forward<Token>(token),
        [input = make_send_or_in_place(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive))](named_op& op) {
          if (const int error = validate_allgather(op, input, output)) return error;
          return DOZE_MPI_LARGE(MPI_Iallgather)(input.data, input.size(), input.datatype,
                                                output.data,
                                                get_block_size(output, op.comm->peer_count),
                                                output.datatype, op.comm->handle, &op.request);
        });
  }

  /// As async_gatherv, with the result on every rank. `send` may be mpi::in_place.
  template <class Send, class Receive, class Token = default_token>
  auto async_allgatherv(Send&& send, Receive&& receive, const mpi::layout& layout,
                        Token&& token = {}) const {
    return async_collective({__func__, collective_table::allgatherv}, std::forward<Token>(token),
                            [input = make_send_or_in_place(std::forward<Send>(send)),
                             output = make_receive_argument(std::forward<Receive>(receive)),
                             blocks = layout_copy{layout}](named_op& op) {
                              if (const int error = validate_allgatherv(op, input, output, blocks))
                                return error;
                              return MPI_Iallgatherv(
                                  input.data, get_int_count(input), input.datatype, output.data,
                                  blocks.counts.data(), blocks.displacements.data(),
                                  output.datatype, op.comm->handle, &op.request);
                            });
  }

  /// Sends one block to each rank, and receives one from each. `send` may be mpi::in_place.
  template <class Send, class Receive, class Token = default_token>
  auto async_alltoall(Send&& send, Receive&& receive, Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::alltoall}, std::forward<Token>(token),
        [input = make_send_or_in_place(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive))](named_op& op) {
          if (const int error = validate_alltoall(op, input, output)) return error;
          return DOZE_MPI_LARGE(MPI_Ialltoall)(
              input.data, get_block_size(input, op.comm->peer_count), input.datatype, output.data,
              get_block_size(output, op.comm->peer_count), output.datatype, op.comm->handle,
              &op.request);
        });
  }

  /// As async_alltoall, with blocks of different sizes.
  template <class Send, class Receive, class Token = default_token>
  auto async_alltoallv(Send&& send, const mpi::layout& send_layout, Receive&& receive,
                       const mpi::layout& receive_layout, Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::alltoallv}, std::forward<Token>(token),
        [input = make_send_or_in_place(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive)),
         input_blocks = layout_copy{send_layout},
         output_blocks = layout_copy{receive_layout}](named_op& op) {
          if (const int error =
                  validate_alltoallv(op, input, input_blocks, output, output_blocks)) {
            return error;
          }
          return MPI_Ialltoallv(input.data, input_blocks.counts.data(),
                                input_blocks.displacements.data(), input.datatype, output.data,
                                output_blocks.counts.data(), output_blocks.displacements.data(),
                                output.datatype, op.comm->handle, &op.request);
        });
  }

  /// As async_alltoall, with blocks of different datatypes.
  template <class Send, class Receive, class Token = default_token>
  auto async_alltoallw(Send&& send, const mpi::typed_layout& send_layout, Receive&& receive,
                       const mpi::typed_layout& receive_layout, Token&& token = {}) const {
    return async_collective(
        {__func__, collective_table::alltoallw}, std::forward<Token>(token),
        [input = make_send_or_in_place(std::forward<Send>(send)),
         output = make_receive_argument(std::forward<Receive>(receive)),
         input_blocks = typed_layout_copy{send_layout},
         output_blocks = typed_layout_copy{receive_layout}](named_op& op) {
          if (const int error =
                  validate_alltoallw(op, input, input_blocks, output, output_blocks)) {
            return error;
          }
          return MPI_Ialltoallw(input.data, input_blocks.counts.data(),
                                input_blocks.displacements.data(), input_blocks.datatypes.data(),
                                output.data, output_blocks.counts.data(),
                                output_blocks.displacements.data(), output_blocks.datatypes.data(),
                                op.comm->handle, &op.request);
        });
  }

 protected:
  using point_to_point::point_to_point;

  /// `call` has the signature `int(named_op&)`. It validates the arguments and starts the request.
  template <class Token, class Call>
  auto async_collective(const operation_info& info, Token&& token, Call call) const {
    return async_call<>(operation_state_, info, std::move(call), std::forward<Token>(token));
  }
};

}  // namespace doze::detail
