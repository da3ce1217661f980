// Runs the synchronous MPI calls of the public headers under the engine's lock.
#include <doze/mpi/detail/entry_points.hpp>

#include "mpi/ops/error_messages.hpp"
#include "mpi/progress/engine.hpp"

namespace doze::detail {

void invoke_locked(const char* function_name, const std::function<int()>& action) {
  const engine::access lock;
  try {
    engine::start();
  } catch (const system_error& error) {
    if (error.code().category() != mpi::error_category()) throw;
    throw system_error{prefix_error(mpi::error{error.code().value()}, function_name)};
  }
  if (const int code = invoke_mpi(std::cref(action))) {
    throw system_error{prefix_error(mpi::error{get_error_class(code)}, function_name)};
  }
}

void try_invoke_locked(const std::function<void()>& action) noexcept {
  const engine::access lock;
  if (engine::get().check_thread_access() == MPI_SUCCESS) action();
}

}  // namespace doze::detail
