// Descriptions of MPI operations, shared by the raw calls and by doze's asynchronous operations.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "buffer.hpp"

namespace generated {

/// The arguments of a send or a receive.
struct message {
  buffer payload;
  int peer = MPI_PROC_NULL;
  int tag = 0;
  MPI_Comm comm = MPI_COMM_NULL;
};

enum class operation_kind : std::uint8_t { send, receive, other };

/// An initiated operation: a raw request, or an asynchronous operation of doze.
struct operation {
  operation_kind kind = operation_kind::other;
  MPI_Comm comm = MPI_COMM_NULL;  ///< Set for a send or a receive, as is `peer`.
  int peer = MPI_PROC_NULL;
  int step_index = 0;
  const char* name = "";
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status{};
  bool is_persistent = false;  ///< The raw request is freed after its completion.
  bool is_async = false;       ///< A completion handler sets is_complete.
  bool is_complete = false;
  bool is_cancelled = false;  ///< doze completed it with operation_aborted.
  /// If set, it is called after the wait, and its result goes into the digest.
  std::function<std::uint64_t(const operation&)> hash_result;
};

enum class collective_kind : std::uint8_t {
  barrier,
  bcast,
  gather,
  gatherv,
  scatter,
  scatterv,
  allgather,
  allgatherv,
  alltoall,
  alltoallv,
  alltoallw,
  reduce,
  allreduce,
  reduce_scatter_block,
  reduce_scatter,
  scan,
  exscan,
  neighbor_allgather,
  neighbor_allgatherv,
  neighbor_alltoall,
  neighbor_alltoallv,
  neighbor_alltoallw,
};

/// The send or receive buffer of a collective. `count` covers all of its blocks.
struct collective_buffer : buffer {
  int block_count = 0;  ///< The count argument of the calls whose blocks are equal.
  std::vector<int> counts;
  std::vector<int> displacements;
  std::vector<int> byte_displacements;
  std::vector<MPI_Aint> address_displacements;
  std::vector<MPI_Datatype> types;
};

struct collective_call {
  collective_kind kind = collective_kind::barrier;
  MPI_Comm comm = MPI_COMM_NULL;
  int root = 0;
  MPI_Op op = MPI_OP_NULL;
  bool is_in_place = false;
  collective_buffer send;
  collective_buffer receive;
};

enum class access_kind : std::uint8_t {
  put,
  get,
  accumulate,
  fetch_and_op,
  get_accumulate,
  compare_and_swap,
};

/// The arguments of a one-sided access.
struct window_access {
  access_kind kind = access_kind::put;
  MPI_Win window = MPI_WIN_NULL;
  int target = 0;
  MPI_Aint offset = 0;  ///< In words.
  layout target_layout;
  buffer origin;
  buffer result;
  buffer comparand;
  MPI_Op op = MPI_SUM;
};

/// Makes the nonblocking call if `request` is not null, and otherwise the blocking call.
void call_collective(const collective_call& call, MPI_Request* request);

}  // namespace generated
