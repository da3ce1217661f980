#include <doze/mpi/detail/collective_resource.hpp>

#include "mpi/ops/error_messages.hpp"
#include "mpi/progress/engine.hpp"
#include "os/assert.hpp"

namespace doze::detail {
namespace {

/// Returns whether any operation other than a collective is pending on `comm`.
bool has_pending_accesses(const comm_info& comm) noexcept {
  return engine::get().table.any_of([&](const request_op& op) {
    return op.comm.get() == &comm && op.kind != op_kind::collective;
  });
}

}  // namespace

int collective_resource::prepare_close(named_op& op, collective_arbiter& arbiter) {
  DOZE_ASSERT(inside_doze);
  // The first step closes the resource to new operations, which cancellation could not undo.
  const bool is_first_step = !std::exchange(op.is_pinned, true);
  if (is_first_step && !std::exchange(is_open_, false)) return report_closed(op);
  DOZE_ASSERT(!is_open_);
  // The arbiter must see the error of its own request, so an error is never deferred.
  if (op.error == MPI_SUCCESS && has_pending_accesses(*op.comm)) {
    op.next_step = step::retry;
    return MPI_SUCCESS;
  }
  return arbiter.advance(op);
}

int collective_resource::report_closed(named_op& op) const noexcept {
  return fail_op(op, mpi::error::closed, "the {} is not open", type_name_);
}

void throw_empty_handle(const char* function_name, const char* type_name) {
  throw system_error{format_error(mpi::error::closed, function_name,
                                  "the {} is not open: its handle is empty", type_name)};
}

}  // namespace doze::detail
