#pragma once

#include <functional>
#include <memory>

#include <doze/mpi/detail/named_op.hpp>

namespace doze::detail {

/// Runs MPI_Comm_accept, MPI_Comm_connect or MPI_Comm_spawn on a dedicated thread.
class DOZE_API intercomm_thread {
 public:
  using blocking_function = std::function<int(MPI_Comm local, MPI_Comm* intercomm)>;

  explicit intercomm_thread(blocking_function function) noexcept : function_(std::move(function)) {}

  /// Call this from start(). It sets `intercomm` when it sets step::done.
  int advance(named_op& op, MPI_Comm& intercomm);

 private:
  struct task;

  blocking_function function_;
  std::shared_ptr<task> task_;
};

}  // namespace doze::detail
