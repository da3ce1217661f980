#pragma once

#include <doze/mpi/detail/buffer_argument.hpp>
#include <doze/mpi/detail/named_op.hpp>

namespace doze::detail {

/// The start() function of async_send_receive. The operation itself is the receive. The send is a
/// second operation with no handler, so that the wake-up protocol tracks each half separately.
class DOZE_API send_receive_call {
 public:
  send_receive_call(owned_buffer send, int destination, int send_tag,
                    const buffer_view& receive) noexcept
      : send_(std::move(send)), receive_(receive), destination_(destination), send_tag_(send_tag) {}

  int operator()(named_op& op, mpi::status& /*status*/);

 private:
  class send_op;

  int start_transfers(named_op& op);
  int poll_send(named_op& op);

  owned_buffer send_;
  buffer_view receive_;
  int destination_;
  int send_tag_;
  send_op* send_op_ = nullptr;  // Owned from the first step to the last.
  int receive_error_ = MPI_SUCCESS;
  bool is_receive_cancelled_ = false;
};

}  // namespace doze::detail
