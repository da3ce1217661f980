// Passes operations and their cancellation from the public headers to the engine.
#include <doze/mpi/detail/entry_points.hpp>

#include "mpi/ops/transfer_validation.hpp"
#include "mpi/progress/mpi_source.hpp"
#include "os/assert.hpp"

namespace doze::detail {
namespace {

/// Locks the engine, reserves an entry of the request table for `op`, and calls `start(engine&)`.
/// If the reservation throws, `op` is destroyed before MPI has seen it.
template <class Start>
void submit_to_engine(request_op& op, Start start) {
  DOZE_ASSERT(op.source != nullptr);
  // Declared before the lock, because destroying a handler may lock the engine.
  operation_ptr<request_op> owner{&op};
  const engine::access lock;
  engine::get().table.reserve();
  static_cast<void>(owner.release());
  start(engine::get());
}

}  // namespace

// Calls and returns would be a quarter of the cost of a small operation, so the initiations are
// flattened in a release build. The functions on their rare paths are marked noinline.

[[gnu::flatten]] void initiate_transfer_op(named_op& op, const buffer_view& buffer) {
  submit_to_engine(op, [&](engine& instance) {
    op.error = validate_transfer(op, buffer);
    instance.initiate(op, buffer);
  });
}

[[gnu::flatten]] void initiate_op(request_op& op) {
  submit_to_engine(op, [&](engine& instance) { instance.initiate(op); });
}

void adopt_request(request_op& op) {
  submit_to_engine(op, [&](engine& instance) { instance.adopt(op); });
}

void request_op::cancel(cancellation type) {
  const engine::access lock;
  engine::get().cancel(*this, type);
}

}  // namespace doze::detail
