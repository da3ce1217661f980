// The interface between the workloads and the API under test: MPI's own calls, or doze's.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <span>

namespace bench {

/// The buffer arguments of an MPI call.
struct message_buffer {
  void* data;
  int count;
  MPI_Datatype datatype;
};

enum class collective_kind : std::uint8_t { barrier, allreduce, alltoall, gather, gatherv, scan };

/// Rank 0 is the root. In `gatherv`, only rank 1 contributes elements.
struct collective_call {
  collective_kind kind;
  std::span<double> input;
  std::span<double> output;
};

/// `probe` is async_receive_message in doze, and MPI_Irecv in MPI, which has no pending probes.
enum class background_kind : std::uint8_t { synchronous_send, receive, probe };

struct background_operation {
  background_kind kind;
  message_buffer buffer;
  int tag;
  MPI_Comm communicator;
};

/// Every function blocks until its operations are complete, except start_background_operation.
/// Point-to-point functions connect ranks 0 and 1, and use tag 0 of MPI_COMM_WORLD. The loops are
/// inside the backend so that each API runs them in its usual form, such as one coroutine.
class backend {
 public:
  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  /// Uses MPI_Iallreduce in every backend, so that ranks with different backends can share a job.
  virtual double reduce_maximum(double value) = 0;

  virtual void send_message(message_buffer buffer) = 0;
  virtual void receive_messages(message_buffer buffer, int message_count) = 0;
  /// Receives one send time for each element of `latencies`, and stores the time since then.
  virtual void receive_timestamps(std::span<double> latencies) = 0;

  virtual void run_ping_pong(message_buffer buffer, int iteration_count) = 0;
  /// In each iteration, rank 0 sends all elements of `values` as concurrent messages, and rank 1
  /// acknowledges them with one empty message.
  virtual void run_stream(std::span<double> values, int iteration_count) = 0;
  virtual void run_collective(const collective_call& call, int iteration_count) = 0;
  /// In each iteration, every rank computes and exchanges a value with its two neighbours.
  virtual void run_halo_exchange(int iteration_count) = 0;

  virtual void open_window() = 0;
  virtual void run_put_and_flush(int iteration_count) = 0;
  virtual void close_window() = 0;

  virtual void start_background_operation(const background_operation& operation) = 0;
  virtual void wait_for_background_operations() = 0;
};

}  // namespace bench
