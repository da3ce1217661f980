// The wrappers of calls on windows and files, which stand for the communicator that created them.
#pragma once

#include "pmpi/message_wrappers.hpp"

namespace doze::detail::wrappers {

/// A collective call on a handle. `find_comm(registry)` returns its communicator, or null.
template <class Real, class FindComm, class Update>
int block_on_handle(const Real& real, FindComm find_comm, Update update) {
  return run_blocking(
      real,
      [&](blocking_call& call, handle_registry& registry) {
        const comm_info* const comm = find_comm(registry);
        call.operations[call.operation_count++] =
            comm != nullptr
                ? make_shared_operation(operation_type::collective, *comm, MPI_PROC_NULL)
                : shared_operation{operation_type::unnotified};
      },
      [&](blocking_call&, handle_registry& registry, int code) {
        if (code == MPI_SUCCESS) update(registry);
      });
}

/// A collective call that creates a handle, which `add(registry)` then registers.
template <class Real, class Add>
int create_handle(const Real& real, MPI_Comm comm, Add add) {
  const int code = block(real, collective(comm));
  if (code == MPI_SUCCESS) with_registry(add);
  return code;
}

template <class Real>
int create_window(const Real& real, MPI_Comm comm, const MPI_Win* window) {
  return create_handle(real, comm,
                       [&](handle_registry& registry) { registry.add_window(*window, comm); });
}

template <class Real>
int block_on_window(const Real& real, MPI_Win window, bool frees_it = false) {
  return block_on_handle(
      real, [&](handle_registry& registry) { return registry.find_window(window); },
      [&](handle_registry& registry) {
        if (frees_it) registry.remove_window(window);
      });
}

/// An access or a synchronization at the origin. It may need the target's MPI to run, or nothing at
/// all. A target of MPI_ANY_SOURCE stands for all members.
template <class Real>
int access(const Real& real, MPI_Win window, int target) {
  blocking_call call{real.name, blocking_call::stage::deferred};
  call.window = window;
  call.peer = target;
  if (get_driver()->may_block_unobserved()) {
    const engine::access lock;
    get_driver()->begin_one_sided(call);
  }
  return run_described(call, real, [](handle_registry&, int) {});
}

/// The same for a call that ends another rank's wait, possibly with a mere store to shared memory.
template <class Real>
int release(const Real& real, MPI_Win window, int target) {
  const int code = access(real, window, target);
  with_registry([](handle_registry&) {
    engine::get().protocol.finish({});
    engine::get().protocol.flush(false);
  });
  return code;
}

/// An access with a request.
template <class Real>
int start_access(const Real& real, const MPI_Request* request, MPI_Win window, int target) {
  const int code = access(real, window, target);
  if (code != MPI_SUCCESS) return code;
  with_registry([&](handle_registry& registry) {
    const comm_info* const comm = registry.find_window(window);
    registry.start_request(
        *request, comm != nullptr ? make_shared_operation(operation_type::one_sided, *comm, target)
                                  : shared_operation{operation_type::unnotified});
    engine::get().protocol.flush(false);
  });
  return code;
}

template <class Real>
int open_file(const Real& real, MPI_Comm comm, const MPI_File* file) {
  return create_handle(real, comm,
                       [&](handle_registry& registry) { registry.add_file(*file, comm); });
}

template <class Real>
int block_on_file(const Real& real, MPI_File file, bool closes_it = false) {
  return block_on_handle(
      real, [&](handle_registry& registry) { return registry.find_file(file); },
      [&](handle_registry& registry) {
        if (closes_it) registry.remove_file(file);
      });
}

/// For a call whose steps no rank notifies.
template <class Real>
int block_with_polling(const Real& real) {
  return run_blocking(real, [](blocking_call& call, handle_registry&) {
    call.operations[call.operation_count++] = {operation_type::unnotified};
  });
}

}  // namespace doze::detail::wrappers
