// The start() functions of probes and of the receives that follow them. They require the engine's
// lock, and return an MPI error code or a value of mpi::error.
#pragma once

#include <new>

#include <doze/mpi/detail/named_op.hpp>
#include <doze/mpi/message.hpp>

namespace doze::detail {

/// Sets step::done and `op.status` if a message matches, and step::retry otherwise. If `message`
/// is not null, this is a matched probe, which stores the message's handle there.
DOZE_API int poll_probe(named_op& op, MPI_Message* message);

/// Starts to receive `message` into `buffer`.
DOZE_API int start_matched_receive(named_op& op, const buffer_view& buffer, MPI_Message message);

/// The part of async_receive_message that does not depend on the element type.
class DOZE_API message_receiver {
 public:
  message_receiver(MPI_Datatype datatype, std::size_t element_size, std::size_t max_bytes) noexcept
      : datatype_(datatype), element_size_(element_size), max_bytes_(max_bytes) {}

  template <class T>
  int operator()(named_op& op, mpi::message<T>& result) {
    if (op.kind == op_kind::receive) return finish_receive(op);
    const int code = poll_probe(op, &message_);
    if (code != MPI_SUCCESS || op.next_step == step::retry) return code;
    result.source = op.status.source();
    result.tag = op.status.tag();
    try {
      result.data.resize(get_element_count(op));
    } catch (const std::bad_alloc&) {
      rejection_ = MPI_ERR_NO_MEM;
    }
    return start_receive(op, result.data.data(), result.data.size());
  }

 private:
  /// Returns the size of the matched message. If it is not acceptable, rejects it and returns zero.
  std::size_t get_element_count(const named_op& op) noexcept;
  int start_receive(named_op& op, void* data, std::size_t count);
  int finish_receive(named_op& op) const noexcept;

  MPI_Datatype datatype_;
  std::size_t element_size_;
  std::size_t max_bytes_;
  std::size_t rejected_bytes_ = 0;
  MPI_Message message_ = MPI_MESSAGE_NULL;
  int rejection_ = MPI_SUCCESS;  // The reason for which the message is discarded.
};

}  // namespace doze::detail
