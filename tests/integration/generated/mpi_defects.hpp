// Defects of the MPI libraries themselves, which occur without doze. The generator avoids them, so
// a seed's program can differ between libraries and transports.
#pragma once

namespace generated {

struct mpi_defects {
  /// MPICH 4.0: MPI_(I)neighbor_alltoallw fails if a rank's indegree and outdegree differ.
  bool breaks_asymmetric_alltoallw = false;
  /// MPICH 4.0: an in-place MPI_Reduce of over 2 KiB crashes unless the root is rank 0.
  bool breaks_in_place_reduce = false;
  /// MPICH's family: MPI_(I)allgatherv hangs if the ranks' receive types differ in extent.
  bool breaks_strided_allgatherv = false;
  /// MPICH's family: MPI_Win_start counts the posts of any rank, even those for a later epoch.
  bool miscounts_window_posts = false;
  /// MPICH 5.0 and MVAPICH 4.1 between hosts: a receive from MPI_ANY_SOURCE can hang over UCX, and
  /// one that follows a matched probe of MPI_ANY_SOURCE crashes over libfabric.
  bool breaks_any_source = false;
  /// MVAPICH 4.1 over libfabric crashes in MPI_Put and MPI_Get with derived datatypes.
  bool breaks_strided_access = false;
  /// MVAPICH 4.1: MPI_Reduce fails an assertion with an MPI_Op that is not commutative.
  bool breaks_noncommutative_ops = false;
  /// MVAPICH 4.1: a broadcast on an intercommunicator can fail an assertion.
  bool breaks_intercommunicator_bcast = false;
  /// MPICH 5.0 and MVAPICH 4.1 do not advance nonblocking collectives in MPI_Win_start or _wait.
  bool blocks_collectives_in_epochs = false;
  /// MVAPICH 4.1 crashes if a freed or buffered send holds a communicator's last reference.
  bool breaks_early_comm_free = false;
  /// MPICH 5.0 and its relatives can return an empty status for a receive that has completed.
  bool breaks_statuses = false;
  /// Open MPI livelocks if two threads create communicators or windows at the same time.
  bool breaks_concurrent_creation = false;
  /// Open MPI's mtl/ofi: a synchronous send never completes if a matched probe takes its message.
  bool breaks_matched_synchronous_send = false;
  /// Open MPI 4.1: MPI_Get_accumulate overruns a buffer with derived datatypes, and can fetch
  /// values that differ between runs. Only its effect on the target goes into the digest.
  bool breaks_get_accumulate = false;
  /// Open MPI without single-copy transfer has no component for MPI_Win_create.
  bool lacks_win_create = false;
  /// Open MPI 4.1's osc/pt2pt refuses MPI_THREAD_MULTIPLE. Its osc/ucx corrupts the heap with
  /// derived datatypes, mixes up the keys of two windows, and makes no progress in MPI_Win_start.
  /// Open MPI 5.0's osc/rdma and osc/ucx hang in atomics over TCP if ranks also share a host.
  bool breaks_windows = false;
};

/// Identifies the library by its version string, and the transport by launch-ranks' variables.
const mpi_defects& get_mpi_defects();

}  // namespace generated
