#include <doze/mpi/detail/probes.hpp>

#include <array>

#include "mpi/ops/error_messages.hpp"
#include "mpi/ops/transfer_validation.hpp"
#include "os/assert.hpp"
#include "policy/operation_tuning.hpp"

namespace doze::detail {
namespace {

/// Returns a buffer that accepts a message of `bytes` bytes and retains none of it. Truncation
/// would be simpler, but Open MPI 4.1 over TCP then writes past the buffer. Instead, the datatype
/// has an extent of zero, so that every element overwrites the same block.
buffer_view make_discard_buffer(std::size_t bytes) {
  static std::array<char, discard_block_bytes> block;
  static MPI_Datatype datatype = MPI_DATATYPE_NULL;
  if (datatype == MPI_DATATYPE_NULL) {
    MPI_Datatype contiguous = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(discard_block_bytes, MPI_BYTE, &contiguous);
    MPI_Type_create_resized(contiguous, 0, 0, &datatype);
    MPI_Type_free(&contiguous);
    MPI_Type_commit(&datatype);
    free_at_finalize(datatype);
  }
  return {block.data(), static_cast<std::int64_t>(bytes / block.size()) + 1, datatype,
          block.size()};
}

}  // namespace

int poll_probe(named_op& op, MPI_Message* message) {
  DOZE_ASSERT(op.kind == op_kind::probe);
  if (const int error = validate_transfer(op, {nullptr, 0, MPI_BYTE, 1})) return error;
  int found = 0;
  MPI_Status status{};
  int code = MPI_SUCCESS;
  for (int call = 0; call < probe_calls_per_poll && found == 0 && code == MPI_SUCCESS; ++call) {
    code = message != nullptr
               ? MPI_Improbe(op.peer, op.tag, op.comm->handle, &found, message, &status)
               : MPI_Iprobe(op.peer, op.tag, op.comm->handle, &found, &status);
  }
  if (found != 0) op.status = mpi::status{status};
  op.next_step = found != 0 ? step::done : step::retry;
  return code;
}

int start_matched_receive(named_op& op, const buffer_view& buffer, MPI_Message message) {
  if (message == MPI_MESSAGE_NULL) {
    return fail_op(op, mpi::error{MPI_ERR_ARG},
                   "the matched_message is empty: it is default-constructed or was moved from");
  }
  DOZE_ASSERT(op.kind == op_kind::other || op.peer < op.comm->peer_count);
  op.is_pinned = true;  // MPI cannot return a matched message to its queue.
  if (const int error = validate_buffer(op, buffer)) return error;
  return DOZE_MPI_LARGE(MPI_Imrecv)(buffer.data, buffer.size(), buffer.datatype, &message,
                                    &op.request);
}

std::size_t message_receiver::get_element_count(const named_op& op) noexcept {
  count_type count = 0;
  DOZE_MPI_LARGE(MPI_Get_count)(&op.status.native_handle(), datatype_, &count);
  if (count == MPI_UNDEFINED) {
    rejection_ = MPI_ERR_TYPE;
  } else if (static_cast<std::size_t>(count) > max_bytes_ / element_size_) {
    rejection_ = std::to_underlying(mpi::error::message_too_large);
  }
  return rejection_ == MPI_SUCCESS ? static_cast<std::size_t>(count) : 0;
}

int message_receiver::start_receive(named_op& op, void* data, std::size_t count) {
  op.kind = op_kind::receive;
  op.peer = op.status.source();
  op.tag = op.status.tag().value();
  op.next_step = step::resume;
  if (rejection_ == MPI_SUCCESS) {
    return start_matched_receive(
        op, {data, static_cast<std::int64_t>(count), datatype_, element_size_}, message_);
  }
  // A rejected message is still received, so that its send can complete.
  MPI_Count bytes = 0;
  MPI_Get_elements_x(&op.status.native_handle(), MPI_BYTE, &bytes);
  rejected_bytes_ = static_cast<std::size_t>(bytes);
  return start_matched_receive(op, make_discard_buffer(rejected_bytes_), message_);
}

int message_receiver::finish_receive(named_op& op) const noexcept {
  DOZE_ASSERT(op.is_pinned && !op.is_cancelled);
  op.next_step = step::done;
  const mpi::error error{rejection_};
  switch (rejection_) {
    case MPI_SUCCESS: return op.error;
    case MPI_ERR_TYPE:
      return fail_op(op, error,
                     "the message ({} bytes) is not a whole number of elements (size {}), and was "
                     "discarded",
                     rejected_bytes_, element_size_);
    case MPI_ERR_NO_MEM:
      return fail_op(op, error, "the message ({} bytes) does not fit in memory, and was discarded",
                     rejected_bytes_);
    default:
      return fail_op(op, error, "the message ({} bytes) exceeds most_bytes ({}), and was discarded",
                     rejected_bytes_, max_bytes_);
  }
}

}  // namespace doze::detail
