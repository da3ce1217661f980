#include "fixture.hpp"

#include <ctime>
#include <fstream>
#include <string>

namespace raw_mpi {
namespace {

using std::chrono::steady_clock;
using seconds = std::chrono::duration<double>;

/// Returns how often the main thread of process `pid` has blocked. A yield does not count.
long get_sleep_count(long pid) {
  std::ifstream status{"/proc/" + std::to_string(pid) + "/status"};
  std::string word;
  while (status >> word && word != "voluntary_ctxt_switches:") continue;
  long sleep_count = -1;
  status >> sleep_count;
  REQUIRE_MESSAGE(sleep_count >= 0, "cannot read the status of process ", pid);
  return sleep_count;
}

/// Lets the late rank observe, without MPI, whether the other ranks have slept in their call.
class sleep_monitor {
 public:
  sleep_monitor() { pids_[rank_] = getpid(); }

  void begin_call() {
    initial_sleep_counts_[rank_] = get_sleep_count(getpid());
    ++begin_counts_[rank_];
  }
  void end_call() { ++end_counts_[rank_]; }

  [[nodiscard]] bool has_begun(int peer) const {
    return begin_counts_[peer] > begin_counts_[rank_];
  }

  /// Returns whether `peer` has slept in, or returned from, the call that this rank makes next.
  [[nodiscard]] bool has_slept_or_returned(int peer) const {
    return end_counts_[peer] > begin_counts_[rank_] ||
           (has_begun(peer) && get_sleep_count(pids_[peer]) > initial_sleep_counts_[peer]);
  }

 private:
  int rank_ = get_world_rank();
  doze::test::shared_counters pids_;
  doze::test::shared_counters initial_sleep_counts_;
  doze::test::shared_counters begin_counts_;
  doze::test::shared_counters end_counts_;
};

void wait_for_early_ranks(const sleep_monitor& monitor, int late_rank) {
  const auto deadline = steady_clock::now() + 30s;
  for (int peer = 0; peer < late_rank; ++peer) {
    doze::test::wait_until([&] {
      // The peer may still be in the preceding barrier, whose last message MPI may have buffered.
      int ignored = 0;
      if (!monitor.has_begun(peer))
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &ignored, MPI_STATUS_IGNORE);
      return monitor.has_slept_or_returned(peer) || steady_clock::now() > deadline;
    });
    CHECK_MESSAGE(monitor.has_slept_or_returned(peer), "rank ", peer, " spins in the call");
  }
}

void print_cpu_utilization(const char* name, double utilization) {
  MPI_Allreduce(MPI_IN_PLACE, &utilization, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  print_on_root("late %s: %.2f %% of a core\n", name, 100 * utilization);
}

}  // namespace

void check_sleeps(const char* name, const std::function<void()>& call) {
  static sleep_monitor monitor;
  const char* benchmark_delay = std::getenv("DOZE_TEST_LATENESS");  // NOLINT(*-mt-unsafe)
  // The default lets the early ranks get past their first, short sleeps.
  const seconds delay{benchmark_delay != nullptr ? std::stod(benchmark_delay) : 0.015};
  INFO(std::string{name});
  const world_fixture fixture;
  const bool is_late = fixture.rank == fixture.size - 1;
  if (is_late) {
    wait_for_early_ranks(monitor, fixture.rank);
    std::this_thread::sleep_for(delay);
  }
  monitor.begin_call();
  const auto start_time = steady_clock::now();
  const std::clock_t start_cpu_time = std::clock();
  call();
  const seconds cpu_time{static_cast<double>(std::clock() - start_cpu_time) / CLOCKS_PER_SEC};
  const seconds elapsed = steady_clock::now() - start_time;
  monitor.end_call();
  if (benchmark_delay != nullptr)
    print_cpu_utilization(name, !is_late && elapsed > delay / 2 ? cpu_time / elapsed : 0);
}

}  // namespace raw_mpi
