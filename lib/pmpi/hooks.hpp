// Makes MPI's own progress loop call the driver. No standard call does that.
#pragma once

#include <mpi.h>

namespace doze::detail {

void install_hooks_before_init();
/// Returns a description of the hook that MPI calls, or null if it calls none. Needs the engine's
/// lock.
const char* install_hooks_after_init();

/// Whether the hooks see every message that MPI takes from a rank on this host.
bool has_exact_events();

/// Does the waiting of a blocking probe, if MPI would call no hook in it. Returns MPI's code.
int await_message(int source, int tag, MPI_Comm comm);

}  // namespace doze::detail
