// An MPI operation as the compiled engine sees it.
#pragma once

#include <mpi.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

#include <doze/detail/operation.hpp>
#include <doze/detail/scheduler_interface.hpp>
#include <doze/mpi/buffer.hpp>
#include <doze/mpi/detail/collective_table.hpp>
#include <doze/mpi/error.hpp>
#include <doze/mpi/status.hpp>

namespace doze::detail {

class mpi_source;
class rank_group;

/// The properties of a communicator.
struct comm_info : std::enable_shared_from_this<comm_info> {
  MPI_Comm handle = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
  int peer_count = 0;  ///< The size of the group that messages go to.
  int in_degree = -1;  ///< The number of neighbors, if there is a topology.
  int out_degree = -1;
  bool is_inter = false;

  // Guarded by the engine's lock.
  std::shared_ptr<rank_group> group;
  // A ticket lock: collectives start in the order of initiation, even after one with several steps.
  mutable std::uint32_t next_ticket = 0;
  mutable std::uint32_t current_ticket = 0;
};

/// Says which ranks can complete an operation, and so whom it notifies and what wakes it.
enum class op_kind : unsigned char {
  send,
  one_sided,  ///< Its peer is the target.
  receive,
  probe,
  collective,  ///< Its peer is the root, if it has one.
  progress_guard,
  dependent,  ///< It waits only for other operations of this process.
  other,      ///< Timer polling finds its completion.
};

/// What the engine does after a call of request_op::start().
enum class step : unsigned char {
  wait,    ///< Completes the operation when its request completes.
  resume,  ///< Calls start() again when its request completes, with `error` and `status` set.
  retry,   ///< Calls start() again when it polls.
  done,
  detach,  ///< Ends an operation that has no handler. Its initiator keeps owning it.
  queued,  ///< Set only by the engine: start() has not been called, because of an earlier
           ///< collective.
};

class DOZE_API request_op : public operation {
 public:
  /// As `peer` or `tag`: the operation has none, or doze did not start its request.
  static constexpr int unknown = -0x7FFF;

  /// The lists of the request table.
  enum class list_id : unsigned char { none, hot, cold, hot_retry, cold_retry };

  /// Runs under the engine's lock. Sets `request` and optionally `next_step`, and returns MPI's
  /// code or a value of mpi::error. A failure completes the operation.
  virtual int start(const buffer_view& /*buffer*/) { return MPI_SUCCESS; }

  void cancel(cancellation type);

  // Set by the initiation.
  mpi_source* source = nullptr;
  std::shared_ptr<const comm_info> comm;
  std::shared_ptr<const void> buffer_owner;  ///< The buffer, if the operation owns it.
  const char* name = "";
  MPI_Request request = MPI_REQUEST_NULL;
  int peer = unknown;
  int tag = unknown;
  op_kind kind = op_kind::other;

  step next_step = step::wait;
  bool is_pinned = false;  ///< Cancellation must not withdraw it.
  // These share one byte.
  collective_dependency dependency : 2 = collective_dependency::none;
  bool has_side_effects : 1 = false;  ///< Total cancellation must not withdraw it.

  // Set by the engine.
  list_id list : 3 = list_id::none;
  bool is_cancelled : 1 = false;
  bool is_registered : 1 =
      false;                 ///< The handle registry tracks its request, which a raw call started.
  std::uint32_t index = 0;   ///< In its list.
  std::uint32_t ticket = 0;  ///< Of a collective.
  int error = MPI_SUCCESS;   ///< A value of mpi::error.
  /// Set if `error` has a detailed message.
  const boost::system::error_category* error_category = nullptr;
  std::size_t bytes = 0;
  std::chrono::steady_clock::time_point start_time;
  mpi::status status;

 protected:
  ~request_op() = default;

  [[nodiscard]] error_code result() const noexcept {
    if (is_cancelled) return make_aborted_error();
    if (error == MPI_SUCCESS) return {};
    return {error, error_category != nullptr ? *error_category : mpi::error_category()};
  }
};

/// Returns the scheduler's event source for MPI. Throws system_error unless MPI is running.
DOZE_API mpi_source& get_mpi_source(scheduler& owner);

/// Throws system_error for a null communicator, or if this thread may not call MPI.
DOZE_API std::shared_ptr<const comm_info> get_comm_info(MPI_Comm comm);

/// Returns the object that `source` retains for `key`, which becomes `object` if there was none.
/// Returns null if the source has reached its limit.
DOZE_API const void* retain_with_source(mpi_source& source, const void* key,
                                        const std::shared_ptr<const void>& object);

DOZE_API void poke(mpi_source& source);

// These need the engine's lock.

DOZE_API std::shared_ptr<const comm_info> get_comm_info_locked(MPI_Comm comm);
DOZE_API void free_at_finalize(MPI_Datatype datatype);
/// Makes MPI_Finalize free `window` if it is still open. It must be in an access epoch to all
/// ranks.
DOZE_API void close_at_finalize(MPI_Win window);

}  // namespace doze::detail
