#pragma once

#include <memory>
#include <utility>

#include <doze/detail/scheduler_service.hpp>
#include <doze/mpi/detail/entry_points.hpp>
#include <doze/mpi/detail/unowned_ptr.hpp>

namespace doze::detail {

/// Associates an MPI communicator with an executor. All copies of an mpi::communicator and their
/// pending operations share one instance.
struct communicator_state {
  /// Borrows `handle`.
  communicator_state(const asio::any_io_executor& executor, MPI_Comm handle)
      : io(executor),
        comm(get_comm_info(handle)),
        source(&get_mpi_source(io.service->get_scheduler())) {}

  /// Takes ownership of a communicator that doze created from `parent`.
  communicator_state(const communicator_state& parent, std::shared_ptr<const comm_info> created)
      : io(parent.io), comm(std::move(created)), source(parent.source), owns_handle(true) {}

  communicator_state(const communicator_state&) = delete;
  communicator_state& operator=(const communicator_state&) = delete;

  ~communicator_state() {
    if (owns_handle) {
      try_invoke_locked([handle = comm->handle]() mutable { MPI_Comm_free(&handle); });
    }
  }

  io_executor io;
  std::shared_ptr<const comm_info> comm;
  mpi_source* source;
  bool owns_handle = false;
};

using communicator_state_ptr = std::shared_ptr<const communicator_state>;

/// Returns the pointer that operations copy. An io_context retains a limited number of states that
/// borrow their handle and use its own executor. Pointers to those are not reference counted.
inline communicator_state_ptr get_operation_state(communicator_state_ptr state) {
  if (!state->io.is_context_executor || state->owns_handle) return state;
  const void* retained = retain_with_source(*state->source, state->comm.get(), state);
  if (retained == nullptr) return state;
  return make_unowned_ptr(*static_cast<const communicator_state*>(retained));
}

}  // namespace doze::detail
