#include "mpi/ops/transfer_validation.hpp"

#include <limits>

#include "mpi/ops/error_messages.hpp"
#include "mpi/progress/engine.hpp"
#include "os/assert.hpp"

namespace doze::detail {
namespace {

constexpr std::int64_t max_element_count = std::numeric_limits<count_type>::max();

bool is_valid_count(std::int64_t count) noexcept {
  return count >= 0 && count <= max_element_count;
}

}  // namespace

int check_envelope(const transfer_envelope& envelope, const comm_info& comm) noexcept {
  const auto [peer, tag, is_receive, allows_wildcards] = envelope;
  if ((peer < 0 || peer >= comm.peer_count) && peer != MPI_PROC_NULL &&
      (!allows_wildcards || peer != MPI_ANY_SOURCE)) {
    return MPI_ERR_RANK;
  }
  if ((tag < 0 || tag > engine::get().get_max_tag()) && (!allows_wildcards || tag != MPI_ANY_TAG)) {
    return MPI_ERR_TAG;
  }
  return MPI_SUCCESS;
}

error_code make_envelope_error(const char* function_name, const transfer_envelope& envelope,
                               const comm_info& comm) noexcept {
  const int code = check_envelope(envelope, comm);
  DOZE_ASSERT(code != MPI_SUCCESS);
  if (code == MPI_ERR_RANK) {
    return format_error(mpi::error::invalid_rank, function_name,
                        "{} {} is outside the communicator ({} {})",
                        envelope.is_receive ? "source" : "destination", envelope.peer,
                        comm.is_inter ? "remote size" : "size", comm.peer_count);
  }
  return format_error(
      mpi::error::invalid_tag, function_name, "{} tag {} is outside the range 0 to {} (MPI_TAG_UB)",
      envelope.is_receive ? "receive" : "send", envelope.tag, engine::get().get_max_tag());
}

int check_buffer(const buffer_view& buffer, std::size_t& bytes) noexcept {
  if (!is_valid_count(buffer.count)) return MPI_ERR_COUNT;
  if (buffer.datatype == MPI_DATATYPE_NULL) return MPI_ERR_TYPE;
  auto size = static_cast<MPI_Count>(buffer.element_size);
  if (size == 0 && MPI_Type_size_x(buffer.datatype, &size) != MPI_SUCCESS) return MPI_ERR_TYPE;
  bytes = static_cast<std::size_t>(buffer.count) * static_cast<std::size_t>(size);
  return MPI_SUCCESS;
}

error_code make_buffer_error(const char* function_name, const char* parameter,
                             const buffer_view& buffer) noexcept {
  if (!is_valid_count(buffer.count)) {
    return format_error(mpi::error::invalid_count, function_name,
                        "{} count {} is outside the range 0 to {}", parameter, buffer.count,
                        max_element_count);
  }
  return format_error(mpi::error::invalid_datatype, function_name, "{} datatype is {}", parameter,
                      buffer.datatype == MPI_DATATYPE_NULL ? "MPI_DATATYPE_NULL" : "not valid");
}

int validate_buffer(named_op& op, const buffer_view& buffer) noexcept {
  if (check_buffer(buffer, op.bytes) == MPI_SUCCESS) return MPI_SUCCESS;
  return set_error(op, make_buffer_error(op.get_function_name(), "buffer", buffer));
}

int validate_transfer(named_op& op, const buffer_view& buffer) noexcept {
  DOZE_ASSERT(inside_doze);
  if (const int error = engine::get().check_thread_access()) return error;
  const bool is_receive = op.kind == op_kind::receive || op.kind == op_kind::probe;
  if (check_envelope({op.peer, op.tag, is_receive}, *op.comm) != MPI_SUCCESS) {
    return set_error(
        op, make_envelope_error(op.get_function_name(), {op.peer, op.tag, is_receive}, *op.comm));
  }
  if (check_buffer(buffer, op.bytes) == MPI_SUCCESS) return MPI_SUCCESS;
  const char* parameter = is_receive ? "receive buffer" : "send buffer";
  return set_error(op, make_buffer_error(op.get_function_name(), parameter, buffer));
}

}  // namespace doze::detail
