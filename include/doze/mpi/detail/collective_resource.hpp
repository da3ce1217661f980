// What windows and files have in common: they are opened and closed collectively.
#pragma once

#include <doze/mpi/detail/collective_arbiter.hpp>
#include <doze/mpi/detail/named_op.hpp>

namespace doze::detail {

/// All members require the engine's lock.
class DOZE_API collective_resource {
 public:
  /// Fails `op` with error::closed unless the resource is open.
  int require_open(named_op& op) const noexcept {
    return is_open_ ? MPI_SUCCESS : report_closed(op);
  }

  /// Call this from start(). It rejects new operations, waits for the pending ones on `op.comm`,
  /// and then runs `arbiter`. Make the blocking call that closes the resource when this returns
  /// MPI_SUCCESS with `op.next_step == step::done`.
  int prepare_close(named_op& op, collective_arbiter& arbiter);

 protected:
  explicit collective_resource(const char* type_name) noexcept : type_name_(type_name) {}

  void mark_open() noexcept { is_open_ = true; }

 private:
  [[gnu::cold]] int report_closed(named_op& op) const noexcept;

  const char* type_name_;
  bool is_open_ = false;
};

/// Throws system_error with error::closed, for a window or file handle that has no state.
[[noreturn]] DOZE_API void throw_empty_handle(const char* function_name, const char* type_name);

}  // namespace doze::detail
