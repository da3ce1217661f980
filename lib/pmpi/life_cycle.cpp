// The calls that initialize and finalize MPI, and that free what the registry has cached.
#include <format>
#include <thread>

#include "ipc/job_identity.hpp"
#include "mpi/progress/wake_mechanisms.hpp"
#include "os/log.hpp"
#include "pmpi/define_wrapper.hpp"
#include "pmpi/message_wrappers.hpp"
#include "policy/settings.hpp"

namespace doze::detail {
namespace {

constinit time_point start_time;  // NOLINT(bugprone-throwing-static-initialization)
duration initial_cpu_time;
bool prints_report = false;

bool sleeps_in_calls() noexcept { return &enable_sleep_in_calls != nullptr; }

void print_info(const wait_policy& policy, const char* hook) {
  // The other ranks on this host are about to join, unless they run without doze.
  const doorbell& bell = engine::get().get_doorbell();
  const time_point deadline = get_time() + tuning::output_timeout;
  while (bell.get_failure().empty() && get_time() < deadline &&
         std::cmp_less(bell.get_segment().header->joined_count.load(), get_local_rank_count())) {
    std::this_thread::sleep_for(1ms);
  }
  std::string behavior = "spin, because doze has no hook into this MPI's polling";
  if (engine::get().job_size == 1)
    behavior = "unknown in a job of one rank, where MPI does not poll";
  if (hook != nullptr) behavior = std::string{"sleep, inside "} + hook;
  std::vector<std::string> lines{"policy: " + std::string{to_string(policy.mode)},
                                 "blocking calls: " + behavior};
  for (const auto& [name, is_active, detail] : list_wake_mechanisms()) {
    lines.push_back(std::string{name} + (is_active ? ": on, " : ": off, ") + detail);
  }
  print_lines(lines);
}

void print_totals(const counters& totals) {
  const auto to_seconds = [](duration time) { return std::chrono::duration<double>{time}.count(); };
  const double elapsed = to_seconds(get_time() - start_time);
  const auto format_share = [&](duration time) {
    return std::format("{:.3f} s ({:.1f} %)", to_seconds(time), 100 * to_seconds(time) / elapsed);
  };
  const wake_counters& wakeups = totals.wakeups;
  print_line(std::format(
      "ran {:.3f} s, asleep {}, CPU {}; wake-ups: doorbell {}, transport {}, timer {}, "
      "other thread {}; unannounced {}, yields {}",
      elapsed, format_share(totals.asleep),
      format_share(read_clock(CLOCK_PROCESS_CPUTIME_ID) - initial_cpu_time), wakeups.doorbell,
      wakeups.transport, wakeups.timer, wakeups.local, totals.unannounced, totals.yields));
}

/// Without doze::pmpi, the library's own classes report an invalid setting with an exception.
bool has_valid_settings() noexcept try {
  read_all_settings();
  return true;
} catch (const std::exception&) {
  return false;
}

template <class Real>
int initialize(const Real& real) {
  // MPI_Init may call PMPI_Init_thread.
  static bool has_begun = false;
  if (std::exchange(has_begun, true) || !are_wrappers_global()) return real();
  if (!sleeps_in_calls() && !has_valid_settings()) return real();
  try {
    std::optional<wait_policy> policy;
    bool prints_info = false;
    if (sleeps_in_calls()) {
      reject_other_mpi();
      policy = read_all_settings();
      prints_report = read_flag("DOZE_REPORT", false);
      prints_info = read_flag("DOZE_INFO", false);
      restore_environment();
    }
    install_hooks_before_init();
    if (const int code = real()) return code;
    const engine::access lock;
    engine& shared = engine::start();
    const char* const hook = install_hooks_after_init();
    // Without a hook, a blocking call cannot pass on the events that it handles.
    if (hook != nullptr || shared.job_size == 1)
      shared.protocol.publish_capabilities(has_exact_events());
    active_driver = new blocking_call_driver{shared, policy};  // Never destroyed, like the engine.
    if (prints_info) print_info(policy.value_or(wait_policy{}), hook);
  } catch (const std::exception& error) {
    exit_with_error(error.what());
  }
  start_time = get_time();
  initial_cpu_time = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  return MPI_SUCCESS;
}

template <class Real>
int finalize(const Real& real) {
  if (wrappers::get_driver() == nullptr) return real();
  const int code = wrappers::block_externally(real, wrappers::collective(MPI_COMM_WORLD));
  const engine::access lock;
  blocking_call_driver* const driver = active_driver.exchange(nullptr);
  if (prints_report) print_totals(driver->get_totals() + engine::get().get_scheduler_totals());
  return code;
}

#ifdef MPI_SESSION_NULL
template <class Real>
int begin_session(const Real& real) {
  static std::atomic_flag has_warned;
  if (sleeps_in_calls() && wrappers::get_driver() == nullptr && !has_warned.test_and_set()) {
    print_line("calls in an MPI session sleep only between MPI_Init and MPI_Finalize");
  }
  return real();
}
#endif

/// MPI may reuse a freed handle, so this also runs `update(registry)` for doze's own calls.
template <class Update>
void invalidate_handle(Update update) {
  if (wrappers::get_driver() == nullptr) return;
  inside_doze ? update(engine::get().registry) : wrappers::with_registry(update);
}

template <class Real>
int free_communicator(const Real& real, const MPI_Comm* comm) {
  if (comm == nullptr) return real();
  MPI_Comm handle = *comm;
  const auto remove = [&](handle_registry& registry) { registry.remove_communicator(handle); };
  invalidate_handle(remove);
  if (inside_doze || wrappers::get_driver() == nullptr) return real();
  const int code = wrappers::block_externally(real, {operation_type::local, MPI_COMM_NULL});
  invalidate_handle(remove);  // An attribute's destructor may have used it.
  return code;
}

template <class Real>
int free_datatype(const Real& real) {
  invalidate_handle([](handle_registry& registry) { registry.clear_datatype_cache(); });
  return real();
}

}  // namespace
}  // namespace doze::detail

DOZE_DEFINE(MPI_Init, (int* argc, char*** argv), (argc, argv), return initialize(real))
DOZE_DEFINE(MPI_Init_thread, (int* argc, char*** argv, int required, int* provided),
            (argc, argv, required, provided), return initialize(real))
DOZE_DEFINE(MPI_Finalize, (), (), return finalize(real))
#ifdef MPI_SESSION_NULL
DOZE_DEFINE(MPI_Session_init, (MPI_Info info, MPI_Errhandler errhandler, MPI_Session* session),
            (info, errhandler, session), return begin_session(real))
#endif
DOZE_DEFINE(MPI_Comm_free, (MPI_Comm * comm), (comm), return free_communicator(real, comm))
DOZE_DEFINE(MPI_Comm_disconnect, (MPI_Comm * comm), (comm), return free_communicator(real, comm))
DOZE_DEFINE(MPI_Type_free, (MPI_Datatype * type), (type), return free_datatype(real))
