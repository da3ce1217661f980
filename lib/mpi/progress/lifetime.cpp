#include "mpi/progress/lifetime.hpp"

#include <cstdlib>
#include <exception>

#include "mpi/progress/engine.hpp"
#include "os/log.hpp"
#include "scheduler/blocking_driver.hpp"

namespace doze::detail {
namespace {

std::vector<MPI_Datatype>& get_owned_datatypes() {
  static auto* list =
      new std::vector<MPI_Datatype>;  // MPI may be finalized after static objects are destroyed.
  return *list;
}

/// In the order of creation, which is the same for all members, so they can be freed in it.
std::vector<MPI_Win>& get_open_windows() {
  static auto* list = new std::vector<MPI_Win>;
  return *list;
}

int on_window_freed(MPI_Win window, int /*key*/, void* /*value*/, void* /*state*/) {
  std::erase(get_open_windows(), window);
  return MPI_SUCCESS;
}

/// Returns the operations of `source`, or of all sources if it is null.
std::vector<request_op*> list_operations(const mpi_source* source) {
  std::vector<request_op*> operations;
  engine::get().table.for_each([&](request_op& op) {
    if (source == nullptr || op.source == source) operations.push_back(&op);
  });
  return operations;
}

/// A scheduler that polls the table for schedulers that no longer run.
class shutdown_poller {
 public:
  explicit shutdown_poller(const wait_policy& policy)
      : driver_(limit_sleeps(policy)), source_(get_mpi_source(driver_.get_scheduler())) {}

  void run_until(const mpi_source* source, time_point deadline) {
    {
      const engine::access lock;
      source_.keep_polling();
    }
    while (has_remaining(source) && driver_.run_one(deadline)) {
    }
  }

 private:
  // Completions go to other schedulers, which does not end this one's sleep.
  static wait_policy limit_sleeps(wait_policy policy) {
    policy.longest_sleep = std::min(policy.longest_sleep, policy.test_interval);
    return policy;
  }

  static bool has_remaining(const mpi_source* source) {
    const engine::access lock;
    return source != nullptr ? source->has_pending() : engine::get().table.size() != 0;
  }

  blocking_driver driver_;
  mpi_source& source_;
};

/// Returns the operations that did not complete within the shutdown time.
std::vector<pending_operation> drain_operations(const mpi_source* source,
                                                const wait_policy& policy) {
  bool must_wait = false;
  {
    const engine::access lock;
    engine& shared = engine::get();
    if (shared.check_thread_access() == MPI_SUCCESS) {
      for (request_op* op : list_operations(source)) shared.cancel(*op, cancellation::partial);
      shared.poll_every_operation();
      shared.flush();
      must_wait = !list_operations(source).empty();
    }
  }
  try {
    if (must_wait) shutdown_poller{policy}.run_until(source, get_time() + policy.shutdown_time);
  } catch (const std::exception& error) {
    print_line(std::string{"cannot wait for transfers: "} + error.what());
  }
  const engine::access lock;
  engine::get().table.stamp_start_times();
  std::vector<pending_operation> remaining;
  for (const request_op* op : list_operations(source))
    remaining.push_back(describe_operation(*op, get_coarse_time()));
  return remaining;
}

int on_finalize(MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* /*state*/) {
  wait_policy policy = wait_policy::from_environment();
  {
    const engine::access lock;
    if (!engine::get().sources.empty()) policy = engine::get().sources[0]->get_scheduler().policy();
  }
  const std::vector<pending_operation> remaining = drain_operations(nullptr, policy);
  if (!remaining.empty()) {
    print_operations("aborting, because MPI cannot be finalized with these operations pending:",
                     remaining);
    abort_job(EXIT_FAILURE);
  }
  const engine::access lock;
  // MPICH over UCX would abort if a window were open.
  for (MPI_Win window : std::exchange(get_open_windows(), {})) {
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
  }
  for (MPI_Datatype& datatype : get_owned_datatypes()) MPI_Type_free(&datatype);
  engine::get().is_running = false;
  return MPI_SUCCESS;
}

}  // namespace

void drain_on_shutdown(mpi_source& source, const wait_policy& policy) noexcept {
  const std::vector<pending_operation> remaining = drain_operations(&source, policy);
  if (remaining.empty()) return;
  print_operations(
      "the io_context has been destroyed; these operations continue, and keep their memory:",
      remaining);
  const engine::access lock;
  for (request_op* op : list_operations(&source)) {
    if (!op->buffer_owner || op->is_pinned) continue;
    engine::get().detach_handler(*op);
    source.complete_now(*op);
  }
  for (request_op* op : list_operations(&source)) {
    // The pointer may depend on the context, or be the last reference to a communicator that
    // must outlive the operation.
    static auto* retained = new std::vector<std::shared_ptr<const comm_info>>;
    if (op->comm) retained->push_back(std::exchange(op->comm, op->comm->shared_from_this()));
    source.disown(*op);
  }
}

engine& engine::start() {
  DOZE_ASSERT(access::is_held());
  if (instance_ == nullptr) {
    int is_initialized = 0;
    int is_finalized = 0;
    MPI_Initialized(&is_initialized);
    MPI_Finalized(&is_finalized);
    if (is_initialized == 0 || is_finalized != 0) throw system_error{mpi::error::not_running};
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    // Never destroyed, because it owns memory that MPI may still access when the process exits.
    instance_ = new engine{rank, size};
    // MPI_Finalize deletes MPI_COMM_SELF's attributes first, while all of MPI still works.
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
    MPI_Comm_free_keyval(&key);
  }
  if (const int error = instance_->check_thread_access()) throw system_error{mpi::error{error}};
  return *instance_;
}

void free_at_finalize(MPI_Datatype datatype) { get_owned_datatypes().push_back(datatype); }

void close_at_finalize(MPI_Win window) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, on_window_freed, &key, nullptr);
  MPI_Win_set_attr(window, key, nullptr);
  MPI_Win_free_keyval(&key);
  get_open_windows().push_back(window);
}

}  // namespace doze::detail
