#include <doze/mpi/detail/intercomm_thread.hpp>

#include <future>
#include <system_error>

#include "mpi/ops/error_messages.hpp"
#include "mpi/progress/error_handler.hpp"
#include "os/assert.hpp"

namespace doze::detail {

struct intercomm_thread::task {
  MPI_Comm intercomm = MPI_COMM_NULL;
  std::future<int> code;
};

int intercomm_thread::advance(named_op& op, MPI_Comm& intercomm) {
  if (!task_) {
    if (!is_thread_multiple()) {
      return fail_op(op, mpi::error::unsupported,
                     "the granted thread level is below thread_level::multiple");
    }
    task_ = std::make_shared<task>();
    try {
      task_->code = std::async(std::launch::async, [this, local = op.comm->handle] {
        // This thread makes only doze's MPI calls, and does not take the engine's lock.
        inside_doze = true;
        return invoke_mpi([&] { return function_(local, &task_->intercomm); });
      });
    } catch (const std::system_error& error) {
      return fail_op(op, mpi::error{MPI_ERR_NO_MEM}, "cannot start a thread: {}", error.what());
    }
    op.is_pinned = true;
  }
  DOZE_ASSERT(task_->code.valid());
  if (task_->code.wait_for(std::chrono::seconds{0}) != std::future_status::ready) {
    op.next_step = step::retry;
    return MPI_SUCCESS;
  }
  op.next_step = step::done;
  intercomm = task_->intercomm;
  return task_->code.get();
}

}  // namespace doze::detail
