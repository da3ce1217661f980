// Some of the checks here reject arguments on which MPICH would hang or abort.
#include <doze/mpi/detail/window_state.hpp>

#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <complex>

#include "mpi/ops/error_messages.hpp"
#include "mpi/progress/error_handler.hpp"
#include "os/assert.hpp"
#include "policy/operation_tuning.hpp"

namespace doze::detail {
namespace {

/// The count that a rank reports if its part of the window does not fit its host.
constexpr std::uint64_t oversized_count = UINT64_MAX;

/// Returns the size in bytes of this host's memory, including swap space.
std::uint64_t get_host_memory_size() noexcept {
  struct sysinfo host{};
  sysinfo(&host);
  return (std::uint64_t{host.totalram} + host.totalswap) * host.mem_unit;
}

struct builtin_reduction {
  MPI_Op handle;
  const char* name;
  bool applies_to_floating_point;
};

const builtin_reduction* find_builtin_reduction(MPI_Op handle) noexcept {
  static const std::array<builtin_reduction, 10> table{{{MPI_SUM, "MPI_SUM", true},
                                                        {MPI_PROD, "MPI_PROD", true},
                                                        {MPI_MIN, "MPI_MIN", true},
                                                        {MPI_MAX, "MPI_MAX", true},
                                                        {MPI_LAND, "MPI_LAND", false},
                                                        {MPI_LOR, "MPI_LOR", false},
                                                        {MPI_LXOR, "MPI_LXOR", false},
                                                        {MPI_BAND, "MPI_BAND", false},
                                                        {MPI_BOR, "MPI_BOR", false},
                                                        {MPI_BXOR, "MPI_BXOR", false}}};
  const auto* found = std::ranges::find(table, handle, &builtin_reduction::handle);
  return found != table.end() ? found : nullptr;
}

/// Returns MPI_SUCCESS if `reduction` is defined for the numeric `datatype`.
int check_builtin_reduction(const builtin_reduction& reduction, MPI_Datatype datatype) {
  // MPICH aborts in MPI_Reduce_local for a logical operation on floating-point numbers.
  const bool is_floating_point =
      datatype == MPI_FLOAT || datatype == MPI_DOUBLE || datatype == MPI_LONG_DOUBLE;
  if (is_floating_point && !reduction.applies_to_floating_point) return MPI_ERR_OP;
  const std::complex<long double> input;  // The largest numeric type.
  std::complex<long double> output;
  return get_error_class(
      invoke_mpi([&] { return MPI_Reduce_local(&input, &output, 1, datatype, reduction.handle); }));
}

}  // namespace

int window_state::exchange_counts(named_op& op, MPI_Comm comm, std::size_t count) {
  const std::uint64_t memory_size = get_host_memory_size();
  const std::uint64_t local_count = count <= memory_size / element_.size ? count : oversized_count;
  element_counts_.resize(static_cast<std::size_t>(op.comm->size));
  if (const int code = MPI_Allgather(&local_count, 1, MPI_UINT64_T, element_counts_.data(), 1,
                                     MPI_UINT64_T, comm)) {
    return code;
  }
  if (local_count == oversized_count) {
    return fail_op(op, mpi::error{MPI_ERR_SIZE},
                   "count {} of {}-byte elements exceeds this host's memory ({} bytes)", count,
                   element_.size, memory_size);
  }
  const auto oversized = std::ranges::find(element_counts_, oversized_count);
  if (oversized == element_counts_.end()) return MPI_SUCCESS;
  return fail_op(op, mpi::error{MPI_ERR_SIZE}, "the count of rank {} exceeds its host's memory",
                 oversized - element_counts_.begin());
}

int window_state::open(named_op& op, MPI_Comm comm, std::size_t count,
                       const window_element& element) {
  DOZE_ASSERT(handle_ == MPI_WIN_NULL);
  if (op.comm->is_inter) {
    return fail_op(op, mpi::error::invalid_communicator,
                   "comm is an intercommunicator, which cannot have a window");
  }
  element_ = element;
  if (const int code = exchange_counts(op, comm, count)) return code;
  const std::size_t bytes = ((count * element.size) + window_granularity_bytes - 1) /
                            window_granularity_bytes * window_granularity_bytes;
  void* memory = nullptr;
  if (const int code =
          MPI_Win_allocate(static_cast<MPI_Aint>(bytes), static_cast<int>(element.size),
                           MPI_INFO_NULL, comm, static_cast<void*>(&memory), &handle_)) {
    return code;
  }
  if (handle_ == MPI_WIN_NULL) return MPI_ERR_NO_MEM;  // MPICH 5 can return MPI_SUCCESS then.
  mark_open();
  MPI_Win_set_errhandler(handle_, MPI_ERRORS_RETURN);
  local_data_ = memory;
  local_count_ = count;
  element.initialize(memory, count);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, handle_);
  close_at_finalize(handle_);
  MPI_Win_sync(handle_);
  return MPI_Barrier(comm);
}

int window_state::close() {
  DOZE_ASSERT(handle_ != MPI_WIN_NULL);
  local_data_ = nullptr;
  local_count_ = 0;
  const int code = MPI_Win_unlock_all(handle_);
  return code != MPI_SUCCESS ? code : MPI_Win_free(&handle_);
}

int window_state::validate_access(named_op& op, std::size_t offset,
                                  std::size_t count) const noexcept {
  if (const int error = require_open(op)) return error;
  DOZE_ASSERT(std::ssize(element_counts_) == op.comm->size);
  if (op.peer < 0 || op.peer >= op.comm->size) {
    return fail_op(op, mpi::error::invalid_rank, "target {} is outside the communicator (size {})",
                   op.peer, op.comm->size);
  }
  const std::uint64_t target_count = element_counts_[static_cast<std::size_t>(op.peer)];
  op.bytes = count * element_.size;
  if (offset <= target_count && count <= target_count - offset) return MPI_SUCCESS;
  return fail_op(op, mpi::error::out_of_window,
                 "offset {} with count {} is outside the window of target {} (size {})", offset,
                 count, op.peer, target_count);
}

int window_state::validate_reduction(named_op& op, MPI_Op reduction_op) {
  // The basic types in a user-defined datatype are not known here.
  if (!element_.is_numeric || reduction_op == last_valid_op_) return MPI_SUCCESS;
  if (reduction_op == MPI_REPLACE || reduction_op == MPI_NO_OP) return MPI_SUCCESS;
  const builtin_reduction* reduction = find_builtin_reduction(reduction_op);
  if (reduction == nullptr) {
    return fail_op(op, mpi::error{MPI_ERR_OP}, "op is not a built-in operation for {}",
                   get_datatype_name(element_.datatype));
  }
  if (const int code = check_builtin_reduction(*reduction, element_.datatype)) {
    return fail_op(op, mpi::error{code}, "op {} is not defined for {}", reduction->name,
                   get_datatype_name(element_.datatype));
  }
  last_valid_op_ = reduction_op;
  return MPI_SUCCESS;
}

int window_state::start_flush(named_op& op, void* scratch) const {
  if (const int error = validate_access(op, 0, 0)) return error;
  if (element_counts_[static_cast<std::size_t>(op.peer)] == 0) return finish_flush(op);
  op.bytes = element_.size;
  op.next_step = step::resume;
  return MPI_Rget(scratch, 1, element_.datatype, op.peer, 0, 1, element_.datatype, handle_,
                  &op.request);
}

int window_state::finish_flush(named_op& op) const {
  DOZE_ASSERT(handle_ != MPI_WIN_NULL);  // prepare_close() waits for this operation.
  op.next_step = step::done;
  return op.error != MPI_SUCCESS ? op.error : MPI_Win_flush(op.peer, handle_);
}

}  // namespace doze::detail
