// doze's asynchronous operations behind an interface that includes no Asio header.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <memory>
#include <span>

#include "operation.hpp"

namespace generated {

/// One io_context. A start_ function initiates an operation that sets op.is_complete. The other
/// functions that communicate run the io_context until their own operation has completed.
class async_api {
 public:
  virtual ~async_api() = default;

  virtual void start_send(const message& outgoing, bool is_synchronous, operation& op) = 0;
  virtual void start_receive(const message& incoming, operation& op) = 0;
  /// op.kind selects between a send and a receive.
  virtual void start_persistent(const message& transfer, operation& op) = 0;
  virtual void start_send_receive(const message& outgoing, const message& incoming,
                                  operation& op) = 0;
  virtual void start_collective(const collective_call& call, operation& op) = 0;
  /// For put, get, accumulate and fetch_and_op, contiguous, in a window from allocate_window().
  virtual void start_access(const window_access& access, operation& op) = 0;
  /// Passes op.request to doze::mpi::async_wait.
  virtual void start_wait(operation& op) = 0;
  virtual void cancel_receive(operation& op) = 0;
  virtual void wait_for(const operation& op) = 0;

  virtual MPI_Status probe_message(const message& incoming) = 0;
  virtual MPI_Status receive_matched(const message& incoming) = 0;
  /// The payload must be contiguous.
  virtual MPI_Status receive_unsized(const message& incoming) = 0;

  virtual MPI_Comm duplicate_communicator(MPI_Comm parent) = 0;
  virtual MPI_Comm split_communicator(MPI_Comm parent, int color, int key) = 0;
  /// Frees any communicator, whether a raw call or this object created it.
  virtual void free_communicator(MPI_Comm comm) = 0;

  virtual MPI_Win allocate_window(MPI_Comm comm, std::size_t word_count,
                                  std::span<unsigned>& memory) = 0;
  virtual void flush_window(MPI_Win window, int target) = 0;
  virtual void free_window(MPI_Win window) = 0;
  /// A target of passive accesses needs a doze::mpi::progress_guard.
  virtual void set_progress_guard(bool is_enabled) = 0;

  virtual std::uint64_t get_unannounced_count() = 0;
};

/// Returns null in the plain executable. MPI must be initialized.
std::unique_ptr<async_api> make_async_api();

/// Returns an object that keeps doze's MPI environment alive, or null in the plain executable.
std::shared_ptr<void> make_async_environment();

}  // namespace generated
