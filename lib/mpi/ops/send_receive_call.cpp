#include <doze/mpi/detail/send_receive_call.hpp>

#include <doze/mpi/detail/operation_info.hpp>
#include <doze/mpi/detail/unowned_ptr.hpp>

#include "mpi/ops/transfer_validation.hpp"
#include "mpi/progress/engine.hpp"
#include "os/assert.hpp"
#include "policy/operation_tuning.hpp"

namespace doze::detail {

class send_receive_call::send_op final : public named_op, public pooled<send_op> {
 public:
  send_op(const send_receive_call& call, const named_op& receive_op) noexcept
      : buffer_(call.send_) {
    operation_info{function_name, "send", op_kind::send, call.destination_, call.send_tag_}
        .apply_to(*this);
    source = receive_op.source;
    comm = make_unowned_ptr(*receive_op.comm);
  }

  [[nodiscard]] const char* get_function_name() const noexcept override { return function_name; }

  int start(const buffer_view& /*buffer*/) override {
    const bool is_resumed = std::exchange(is_started_, true);
    send_error = is_resumed ? error : invoke_mpi([this] {
      return DOZE_MPI_LARGE(MPI_Isend)(buffer_.data, buffer_.size(), buffer_.datatype, peer, tag,
                                       comm->handle, &request);
    });
    is_done = is_resumed || send_error != MPI_SUCCESS;
    next_step = is_done ? step::detach : step::resume;
    return MPI_SUCCESS;
  }

  void complete() override { destroy(); }
  void destroy() noexcept override { delete this; }

  int send_error = MPI_SUCCESS;
  bool is_done = false;

 private:
  static constexpr const char* function_name = "async_send_receive";

  const buffer_view& buffer_;
  bool is_started_ = false;
};

int send_receive_call::operator()(named_op& op, mpi::status& /*status*/) {
  return send_op_ == nullptr ? start_transfers(op) : poll_send(op);
}

[[gnu::flatten]] int send_receive_call::start_transfers(named_op& op) {
  engine& instance = engine::get();
  instance.table.reserve(2);
  auto send = std::make_unique<send_op>(*this, op);
  // Both halves are validated first, so that an invalid argument starts neither.
  if (const int error = validate_transfer(*send, send_)) {
    op.error_category = send->error_category;
    return error;
  }
  if (const int error = validate_transfer(op, receive_)) return error;
  op.has_side_effects = destination_ != MPI_PROC_NULL;

  const auto start_send = [&] {
    send_op_ = send.release();
    instance.initiate(*send_op_);
  };
  // With a raw buffer the receive is posted first, because MPI may reject its datatype.
  if (op.bytes >= send_first_min_bytes && receive_.element_size != 0) start_send();
  op.error = invoke_mpi([&] {
    return DOZE_MPI_LARGE(MPI_Irecv)(receive_.data, receive_.size(), receive_.datatype, op.peer,
                                     op.tag, op.comm->handle, &op.request);
  });
  if (op.error != MPI_SUCCESS) return send ? op.error : poll_send(op);
  op.next_step = step::resume;
  if (send) start_send();
  return MPI_SUCCESS;
}

// Runs once the receive has completed, failed or been cancelled.
int send_receive_call::poll_send(named_op& op) {
  DOZE_ASSERT(send_op_ != nullptr);
  if (op.kind == op_kind::receive) {
    receive_error_ = op.error;
    is_receive_cancelled_ = op.is_cancelled;
    op.is_cancelled = false;
    if (op.peer == MPI_PROC_NULL) op.status = mpi::status::make_proc_null();
    op.kind = op_kind::dependent;
    op.is_pinned = true;
  }
  DOZE_ASSERT(op.is_pinned && !op.is_cancelled);
  op.next_step = send_op_->is_done ? step::done : step::retry;
  if (!send_op_->is_done) return MPI_SUCCESS;
  const std::unique_ptr<send_op> send{std::exchange(send_op_, nullptr)};
  // Here operation_aborted implies that the message was sent, so an error of the send comes first.
  if (send->send_error != MPI_SUCCESS) return send->send_error;
  op.is_cancelled = is_receive_cancelled_;
  return receive_error_;
}

}  // namespace doze::detail
