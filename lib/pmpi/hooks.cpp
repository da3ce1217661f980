#include "pmpi/hooks.hpp"

#include <sched.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <string_view>
#include <vector>

#include "pmpi/blocking_call_driver.hpp"
#include "pmpi/linkage.hpp"
#include "pmpi/mpi_lock_hook.hpp"
#include "transport/interposition.hpp"
#include "transport/open_mpi.hpp"

namespace doze::detail {
namespace {

constexpr const char* intel_yield_site = "Intel MPI's yields";

[[gnu::tls_model("initial-exec")]] constinit thread_local const char* last_site = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local unsigned postponed_poll_count = 0;

/// Intel MPI polls shared memory without calling another library, unless it is told to yield
/// between polls. doze tells it to, and replaces the yield.
bool is_intel_mpi = false;
bool has_yield_hook = false;
std::vector<const char*> temporary_variables;
bool has_multiple_threads = false;

/// Sets an environment variable during MPI_Init, unless the user has. Returns whether it did.
bool set_default(const char* name, const char* value) {
  // NOLINTBEGIN(concurrency-mt-unsafe): MPI_Init changes the environment too.
  if (std::getenv(name) != nullptr) return false;
  setenv(name, value, 1);
  // NOLINTEND(concurrency-mt-unsafe)
  temporary_variables.push_back(name);
  return true;
}

void run_step(bool may_hold_mpi_lock) noexcept {
  postponed_poll_count = 0;
  mpi_locks.on_release = nullptr;
  if (auto* driver = active_driver.load(std::memory_order_acquire))
    driver->run_step(may_hold_mpi_lock);
}

void run_step_after_unlock() noexcept {
  if (!inside_doze) run_step(false);
}

void on_poll(const char* site) noexcept {
  last_site = site;
  const bool holds_mpich_lock = mpi_locks.depth != 0;
  if (holds_mpich_lock && !engine::has_mpi_lock.load(std::memory_order_relaxed))
    engine::has_mpi_lock = true;
  if (inside_doze) {
    thread_progress.polls_until_hook = tuning::eager_polls;
    return engine::serve_blocking_call();
  }
  // Open MPI holds no lock in its progress engine, and Intel MPI none in its yield.
  const bool may_hold_lock = holds_mpich_lock || (has_multiple_threads && site != open_mpi_site &&
                                                  site != intel_yield_site);
  if (may_hold_lock && (holds_mpich_lock || is_open_mpi) &&
      ++postponed_poll_count < tuning::max_polls_under_lock) {
    if (holds_mpich_lock) mpi_locks.on_release = run_step_after_unlock;
    return;
  }
  run_step(may_hold_lock);
}

}  // namespace

void install_hooks_before_init() {
  is_intel_mpi = !is_open_mpi && get_library_version().starts_with("Intel");
  if (!is_intel_mpi) return;
  const bool has_wait_mode = set_default("I_MPI_WAIT_MODE", "1");
  has_yield_hook = set_default("I_MPI_THREAD_YIELD", "2") && has_wait_mode;
}

const char* install_hooks_after_init() {
  for (const char* name : temporary_variables) unsetenv(name);  // NOLINT(concurrency-mt-unsafe)
  has_multiple_threads = is_thread_multiple();
  is_open_mpi ? register_open_mpi_hook() : install_mpi_lock_hook(find_in_mpi("PMPI_Wait"));
  poll_hook = on_poll;
  // Intel MPI yields only in a blocking call, so no test can confirm that hook.
  if (has_yield_hook) return intel_yield_site;
  thread_progress.polls_until_hook = 1;
  engine::get().table.drive_progress(tuning::eager_polls);
  return last_site;
}

bool has_exact_events() {
  return is_open_mpi ? has_exact_open_mpi_events() : is_mpich_on_ucx_only(get_library_version());
}

int await_message(int source, int tag, MPI_Comm comm) {
  if (!is_intel_mpi) return MPI_SUCCESS;
  static auto* const probe = reinterpret_cast<decltype(&PMPI_Iprobe)>(find_in_mpi("PMPI_Iprobe"));
  for (int has_message = 0;; record_poll(intel_yield_site, 0)) {
    const int code = probe(source, tag, comm, &has_message, MPI_STATUS_IGNORE);
    if (code != MPI_SUCCESS || has_message != 0) return code;
  }
}

}  // namespace doze::detail

#ifdef OPEN_MPI

// Under MPI_THREAD_MULTIPLE one thread polls, and wakes the others with a condition variable. On a
// shared CPU the woken thread preempts its waker, and then spins until the waker has run again.
extern "C" DOZE_API int ompi_sync_wait_mt(void* sync) {
  using namespace doze::detail;
  static auto* const next = find_next_function<int(void*)>("ompi_sync_wait_mt", "libopen-pal.so");
  blocking_call_driver* const driver = active_driver.load(std::memory_order_relaxed);
  if (driver == nullptr || current_call == nullptr || inside_doze) return next(sync);
  driver->on_mpi_wait(*current_call);
  const int code = next(sync);
  if (current_call->current_stage == blocking_call::stage::started) driver->on_woken_by_mpi();
  return code;
}

#else

extern "C" DOZE_API int sched_yield() noexcept {
  using namespace doze::detail;
  if (is_intel_mpi && (inside_doze || current_call != nullptr)) {
    record_poll(intel_yield_site, 0);
    if (!inside_doze) return 0;
  }
  return static_cast<int>(syscall(SYS_sched_yield));
}

#endif
