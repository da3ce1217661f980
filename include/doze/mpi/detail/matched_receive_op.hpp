// The operation and the initiation of a receive of an mpi::matched_message.
#pragma once

#include <memory>
#include <tuple>

#include <doze/detail/handler_op.hpp>
#include <doze/mpi/detail/communicator_state.hpp>
#include <doze/mpi/detail/probes.hpp>

namespace doze::detail {

class matched_receive_op : public named_op {
 public:
  matched_receive_op(const buffer_view& buffer, MPI_Message message) noexcept
      : buffer_(buffer), message_(message) {
    name = "receive";
  }

  [[nodiscard]] const char* get_function_name() const noexcept final { return "async_receive"; }

  int start(const buffer_view& /*buffer*/) final {
    return start_matched_receive(*this, buffer_, message_);
  }

  [[nodiscard]] auto take_results() const noexcept { return std::tuple{get_error(), status}; }

 protected:
  ~matched_receive_op() = default;

 private:
  buffer_view buffer_;
  MPI_Message message_;
};

/// The source in a message's status is a rank of the communicator that was probed, which need not
/// be the one through which the message is received. `state` supplies only the executor.
class initiate_matched_receive {
 public:
  using executor_type = asio::any_io_executor;

  initiate_matched_receive(communicator_state_ptr state, const buffer_view& buffer,
                           mpi::matched_message message) noexcept
      : state_(std::move(state)),
        probed_comm_(std::move(message.probed_comm_)),
        buffer_(buffer),
        message_(message.release()),
        source_(message.status().source()),
        tag_(message.status().tag().value()) {}

  [[nodiscard]] const executor_type& get_executor() const noexcept { return state_->io.executor; }

  template <class Handler>
  void operator()(Handler&& handler) const {
    named_op& op = make_operation<matched_receive_op>(state_->io, std::forward<Handler>(handler),
                                                      buffer_, message_);
    op.source = state_->source;
    if (probed_comm_) {
      op.comm = probed_comm_;
      op.kind = op_kind::receive;
      op.peer = source_;
      op.tag = tag_;
    } else {
      // The application probed the message itself, so `source_` identifies no known process.
      op.comm = state_->comm;
      op.kind = op_kind::other;
    }
    initiate_op(op);
  }

 private:
  communicator_state_ptr state_;
  std::shared_ptr<const comm_info> probed_comm_;
  buffer_view buffer_;
  MPI_Message message_;
  int source_;
  int tag_;
};

}  // namespace doze::detail
