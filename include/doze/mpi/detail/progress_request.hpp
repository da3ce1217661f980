#pragma once

#include <doze/mpi/detail/request_op.hpp>

namespace doze::detail {

/// The receive of an mpi::progress_guard, which no message ever matches. Testing such a receive is
/// the only call that makes every MPI implementation serve passive-target accesses.
class DOZE_API progress_request {
 public:
  /// Call this from start(). The first call posts the receive, and the second sets step::done.
  int advance(request_op& op);

  /// Cancels the receive if it is pending. Takes the engine's lock.
  void cancel() noexcept;

 private:
  request_op* pending_op_ = nullptr;  // Guarded by the engine's lock.
};

}  // namespace doze::detail
