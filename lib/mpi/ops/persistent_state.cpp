#include <doze/mpi/detail/persistent_state.hpp>

#include "mpi/ops/error_messages.hpp"
#include "mpi/ops/transfer_validation.hpp"
#include "mpi/progress/error_handler.hpp"
#include "os/assert.hpp"

namespace doze::detail {
namespace {

#if MPI_VERSION >= 4

int create_partitioned_request(persistent_state& state, bool is_receive, const buffer_view& buffer,
                               int partition_count) {
  const operation_info& info = state.info;
  if (partition_count <= 0 || buffer.count % partition_count != 0) {
    throw system_error{format_error(mpi::error::size_mismatch, info.function_name,
                                    "buffer count {} does not divide into {} equal partitions",
                                    buffer.count, partition_count)};
  }
  const MPI_Count count = buffer.count / partition_count;
  if (is_receive) {
    return MPI_Precv_init(buffer.data, partition_count, count, buffer.datatype, info.peer, info.tag,
                          state.comm->handle, MPI_INFO_NULL, &state.handle);
  }
  state.send_partition_count = partition_count;
  return MPI_Psend_init(buffer.data, partition_count, count, buffer.datatype, info.peer, info.tag,
                        state.comm->handle, MPI_INFO_NULL, &state.handle);
}

int release_partition(const persistent_state& state, const char* function_name, int partition) {
  if (partition < 0 || partition >= state.send_partition_count) {
    throw system_error{format_error(mpi::error{MPI_ERR_ARG}, function_name,
                                    "partition {} is outside the request ({} send partitions)",
                                    partition, state.send_partition_count)};
  }
  return MPI_Pready(partition, state.handle);
}

#else

[[noreturn]] void throw_partitions_unsupported(const char* function_name) {
  throw system_error{format_error(mpi::error::unsupported, function_name,
                                  "this MPI library lacks the call: it implements MPI {}.{}, and "
                                  "partitioned requests require MPI 4.0",
                                  MPI_VERSION, MPI_SUBVERSION)};
}

int create_partitioned_request(const persistent_state& state, bool /*is_receive*/,
                               const buffer_view& /*buffer*/, int /*partition_count*/) {
  throw_partitions_unsupported(state.info.function_name);
}

int release_partition(const persistent_state& /*state*/, const char* function_name,
                      int /*partition*/) {
  throw_partitions_unsupported(function_name);
}

#endif

}  // namespace

persistent_state::persistent_state(mpi_source& owner, std::shared_ptr<const comm_info> communicator,
                                   const operation_info& operation, op_kind direction,
                                   const buffer_view& buffer, std::optional<int> partitions)
    : source(&owner), comm(std::move(communicator)), info(operation) {
  const bool is_receive = direction == op_kind::receive;
  const transfer_envelope envelope{.peer = info.peer,
                                   .tag = info.tag,
                                   .is_receive = is_receive,
                                   .allows_wildcards = is_receive && !partitions};
  invoke_locked(info.function_name, [&] {
    if (check_buffer(buffer, bytes) != MPI_SUCCESS) {
      throw system_error{make_buffer_error(info.function_name, "buffer", buffer)};
    }
    if (check_envelope(envelope, *comm) != MPI_SUCCESS) {
      throw system_error{make_envelope_error(info.function_name, envelope, *comm)};
    }
    if (partitions) return create_partitioned_request(*this, is_receive, buffer, *partitions);
    if (is_receive) {
      return DOZE_MPI_LARGE(MPI_Recv_init)(buffer.data, buffer.size(), buffer.datatype, info.peer,
                                           info.tag, comm->handle, &handle);
    }
    return DOZE_MPI_LARGE(MPI_Send_init)(buffer.data, buffer.size(), buffer.datatype, info.peer,
                                         info.tag, comm->handle, &handle);
  });
}

persistent_state::~persistent_state() {
  DOZE_ASSERT(active_op == nullptr);
  if (handle != MPI_REQUEST_NULL) try_invoke_locked([this] { MPI_Request_free(&handle); });
}

int persistent_state::advance(named_op& op) {
  DOZE_ASSERT(inside_doze);
  op.next_step = step::done;
  if (active_op == &op) {
    active_op = nullptr;
    handle = op.request;  // Open MPI frees a persistent request that has failed.
    return op.error;
  }
  if (handle == MPI_REQUEST_NULL) {
    return fail_op(op, mpi::error{MPI_ERR_REQUEST},
                   "MPI freed the {} (peer {}, tag {}) after an earlier error", info.name,
                   info.peer, info.tag);
  }
  if (active_op != nullptr) {
    return fail_op(op, mpi::error::already_started, "the {} (peer {}, tag {}) is already active",
                   info.name, info.peer, info.tag);
  }
  if (info.peer == MPI_PROC_NULL) {
    // MPICH leaves such a request inactive, so MPI_Testsome would never report it.
    op.status = mpi::status::make_proc_null();
    return MPI_SUCCESS;
  }
  if (const int code = invoke_mpi([&] { return MPI_Start(&handle); })) return code;
  active_op = &op;
  op.request = handle;
  op.bytes = bytes;
  op.next_step = step::resume;
  return MPI_SUCCESS;
}

void persistent_state::mark_ready(int partition) const {
  static constexpr const char* function_name = "persistent_request::ready";
  invoke_locked(function_name, [&] { return release_partition(*this, function_name, partition); });
}

}  // namespace doze::detail
