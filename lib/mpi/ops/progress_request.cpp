#include <doze/mpi/detail/progress_request.hpp>

#include <doze/mpi/detail/entry_points.hpp>

#include "mpi/progress/engine.hpp"
#include "os/assert.hpp"

namespace doze::detail {

int progress_request::advance(request_op& op) {
  DOZE_ASSERT(pending_op_ == nullptr || pending_op_ == &op);
  if (std::exchange(pending_op_, nullptr) != nullptr) {
    op.next_step = step::done;
    return MPI_SUCCESS;
  }
  const int code = invoke_mpi([&] {
    static MPI_Comm unused_comm = MPI_COMM_NULL;  // Nothing is ever sent on it.
    if (unused_comm == MPI_COMM_NULL) {
      if (const int error = MPI_Comm_dup(MPI_COMM_SELF, &unused_comm)) return error;
    }
    return MPI_Irecv(nullptr, 0, MPI_BYTE, 0, 0, unused_comm, &op.request);
  });
  if (code != MPI_SUCCESS) return code;
  pending_op_ = &op;
  op.next_step = step::resume;
  return MPI_SUCCESS;
}

void progress_request::cancel() noexcept {
  try_invoke_locked([this] {
    if (pending_op_ != nullptr) engine::get().cancel(*pending_op_, cancellation::partial);
  });
}

}  // namespace doze::detail
