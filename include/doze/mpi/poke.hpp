#pragma once

#include <doze/detail/scheduler_service.hpp>
#include <doze/mpi/detail/entry_points.hpp>

namespace doze::mpi {

/// Makes MPI progress now, and schedules the handlers of completed operations. Call it in the
/// middle of a long computation.
///
/// It runs no handler. Throws system_error if this thread may not call MPI.
inline void poke(const asio::any_io_executor& executor) {
  detail::poke(
      detail::get_mpi_source(detail::scheduler_service::get_instance(executor).get_scheduler()));
}

}  // namespace doze::mpi
