// Tells when a thread holds none of the MPI library's mutexes.
//
// MPICH's family polls with a mutex held, so a thread that slept in the poll would block every
// other thread's MPI calls. Only the MPI library's own references to the mutex functions are
// redirected.
#pragma once

namespace doze::detail {

struct mpi_lock_state {
  unsigned depth = 0;
  /// If set, it is called once, when `depth` next returns to zero.
  void (*on_release)() noexcept = nullptr;
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local mpi_lock_state mpi_locks;

/// Patches the global offset table of the shared object that contains `address`. If that fails,
/// `depth` stays zero.
void install_mpi_lock_hook(const void* address) noexcept;

}  // namespace doze::detail
