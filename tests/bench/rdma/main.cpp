// Compares doze::rdma with hand-written verbs loops, between two processes on one device.
//
// Usage: doze_rdma_bench ADDRESS continuous|sparse|exact REPEATS BYTES WINDOW ROUNDS VARIANT...
//        doze_rdma_bench ADDRESS saturate COMPLETIONS
//
// The first form interleaves the variants, and prints one line of medians for each:
//   VARIANT MICROSECONDS SERVER_CPU_MICROSECONDS SERVER_ALLOCATIONS
// The time is that of a round for `continuous`, and the one-way latency for `sparse`. A run
// ends before ROUNDS if it exceeds max_run_time. `exact` is `continuous` without that limit. It and
// the second form are for tools that count instructions or system calls.
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <print>
#include <span>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/count_new.hpp"
#include "variants.hpp"

namespace doze::bench {
namespace {

using namespace std::chrono_literals;

/// In microseconds. It bounds the duration of the benchmark on a slow machine.
constexpr double max_run_time = 400'000;
/// The first 1 / warmup_divisor of a run is not measured.
constexpr int warmup_divisor = 5;

double read_microseconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) * 1e6 + static_cast<double>(now.tv_nsec) / 1e3;
}

double compute_median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

/// Memory that the two processes of a trial share with their parent. Times are in microseconds.
struct shared_state {
  std::atomic<std::uint16_t> port;
  std::atomic<int> finished_count;
  std::atomic<int> warmup_round_count;
  std::atomic<int> round_limit;
  std::atomic<double> send_time;
  double round_time;       // The mean, at the client.
  double latency;          // The median, from the start of a round to its arrival at the server.
  double server_cpu_time;  // The mean for a round.
  std::size_t server_allocation_count;
};

/// Pins this process to the core at `index` among those that it may use.
void pin_to_core(int index) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  for (std::size_t core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores) && index-- != 0) CPU_CLR(core, &cores);
  }
  sched_setaffinity(0, sizeof cores, &cores);
}

void wait_until(auto predicate) {
  while (!predicate()) std::this_thread::sleep_for(1ms);
}

/// Called by the client before `round`. The server sees a change by the time that round arrives.
void apply_time_limit(shared_state& shared, int round, double elapsed_time) {
  if (round < shared.warmup_round_count) {
    if (elapsed_time > max_run_time / warmup_divisor) shared.warmup_round_count = round + 1;
  } else if (round < shared.round_limit && elapsed_time > max_run_time) {
    shared.round_limit = round + 1;
  }
}

struct trial {
  std::string address;
  std::string variant;
  exchange_parameters parameters;
  bool is_sparse = false;
  bool has_time_limit = true;

  void run_peer(bool is_client, shared_state& shared) const {
    pin_to_core(is_client ? 0 : 1);
    const clockid_t clock = is_client ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID;
    double first_round_time = 0;
    double start_time = 0;
    std::size_t initial_allocation_count = 0;
    std::vector<double> latencies;
    latencies.reserve(static_cast<std::size_t>(parameters.round_count));
    peer_context context{address, is_client, shared.round_limit, {}, {}, {}, {}, {}};
    context.publish_port = [&](std::uint16_t port) { shared.port = port; };
    context.wait_for_port = [&] {
      wait_until([&] { return shared.port != 0; });
      return shared.port.load();
    };
    context.on_round = [&](int round) {
      if (is_client && has_time_limit) {
        const double now = read_microseconds(CLOCK_MONOTONIC_COARSE);
        if (round == 0) first_round_time = now;
        apply_time_limit(shared, round, now - first_round_time);
      }
      if (round == shared.warmup_round_count) {
        start_time = read_microseconds(clock);
        initial_allocation_count = test::operator_new_call_count;
      } else if (round == shared.round_limit) {
        (is_client ? shared.round_time : shared.server_cpu_time) =
            (read_microseconds(clock) - start_time) / (round - shared.warmup_round_count);
        if (!is_client) {
          shared.server_allocation_count = test::operator_new_call_count - initial_allocation_count;
        }
      }
      if (!is_sparse || !is_client) return;
      std::this_thread::sleep_for(2ms + 1ms * (round * 7 % 17));
      shared.send_time = read_microseconds(CLOCK_MONOTONIC);
    };
    context.on_arrival = [&] {
      if (is_sparse) latencies.push_back(read_microseconds(CLOCK_MONOTONIC) - shared.send_time);
    };
    context.on_finished = [&] {
      ++shared.finished_count;
      wait_until([&] { return shared.finished_count == 2; });
    };
    run_variant(variant, parameters, context);
    if (!latencies.empty()) shared.latency = compute_median(latencies);
  }

  /// The result is valid until the next call.
  [[nodiscard]] const shared_state& run() const {
    static void* const memory = mmap(nullptr, sizeof(shared_state), PROT_READ | PROT_WRITE,
                                     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    shared_state& shared = *new (memory) shared_state{};
    shared.round_limit = parameters.round_count;
    shared.warmup_round_count = std::max(parameters.round_count / warmup_divisor, 1);
    for (const bool is_client : {false, true}) {
      if (fork() != 0) continue;
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      run_peer(is_client, shared);
      std::exit(0);  // NOLINT(concurrency-mt-unsafe)
    }
    for (int status = 0; wait(&status) > 0;) {
      if (status == 0) continue;
      throw std::runtime_error{std::format("variant '{}': wait status {}", variant, status)};
    }
    return shared;
  }
};

void compare_variants(trial current, int repeat_count, std::span<const std::string> variants) {
  struct samples {
    std::vector<double> times;
    std::vector<double> cpu_times;
    std::size_t allocation_count = 0;
  };
  std::map<std::string, samples> results;
  for (; repeat_count > 0; --repeat_count) {
    for (const std::string& variant : variants) {
      current.variant = variant;
      const shared_state& measured = current.run();
      samples& result = results[variant];
      result.times.push_back(current.is_sparse ? measured.latency : measured.round_time);
      result.cpu_times.push_back(measured.server_cpu_time);
      result.allocation_count += measured.server_allocation_count;
    }
  }
  for (const auto& [variant, result] : results) {
    std::println("{} {:.1f} {:.1f} {}", variant, compute_median(result.times),
                 compute_median(result.cpu_times), result.allocation_count);
  }
}

void run_command(const std::vector<std::string>& arguments) {
  if (arguments.size() == 3 && arguments[1] == "saturate") {
    return run_saturated_writes(arguments[0], std::stoi(arguments[2]));
  }
  const std::string mode = arguments.size() >= 7 ? arguments[1] : "";
  if (mode != "continuous" && mode != "sparse" && mode != "exact") {
    throw std::invalid_argument{
        "usage: doze_rdma_bench ADDRESS continuous|sparse|exact REPEATS BYTES WINDOW ROUNDS "
        "VARIANT..."};
  }
  const exchange_parameters parameters{std::stoul(arguments[3]), std::stoi(arguments[4]),
                                       std::stoi(arguments[5])};
  if (parameters.round_count < 2) {
    throw std::invalid_argument{std::format("ROUNDS is {}, expected at least 2", arguments[5])};
  }
  compare_variants({arguments[0], {}, parameters, mode == "sparse", mode != "exact"},
                   std::stoi(arguments[2]), std::span{arguments}.subspan(6));
}

}  // namespace
}  // namespace doze::bench

int main(int argc, char** argv) try {
  doze::bench::run_command({argv + 1, argv + argc});
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}
