// What happens to pending operations when their scheduler, or MPI itself, shuts down.
#pragma once

#include <doze/mpi/detail/request_op.hpp>
#include <doze/wait_policy.hpp>

namespace doze::detail {

/// Cancels the source's receives, and waits for its other operations for up to the shutdown time.
/// Those that remain are reported, and go on without a source. Call it without the engine's lock.
void drain_on_shutdown(mpi_source& source, const wait_policy& policy) noexcept;

}  // namespace doze::detail
