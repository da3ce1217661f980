// Workloads that measure what a waiting rank consumes: CPU time, descriptors and shared memory.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>

#include "workloads.hpp"

namespace bench {
namespace {

/// Rank 1 sends its clock after each of `intervals`. Returns rank 0's latencies.
std::vector<double> transfer_timestamps(backend& backend, const std::vector<double>& intervals) {
  std::vector<double> latencies(intervals.size());
  if (get_rank() == 0) {
    backend.receive_timestamps(latencies);
    return latencies;
  }
  // The sender spins for the end of each interval, as a rank that has just computed would, so that
  // the latency does not include the cache misses of the sender's own wake-up.
  constexpr double spin_duration = 100e-6;
  for (const double interval : intervals) {
    const double deadline = get_wall_time() + interval;
    sleep_until(deadline - spin_duration);
    double send_time = 0;
    while (send_time < deadline) send_time = get_wall_time();
    backend.send_message({&send_time, 1, MPI_DOUBLE});
  }
  return latencies;
}

void measure_waiting(const workload_context& context, const std::vector<double>& intervals) {
  // The first messages establish connections and allocate buffer pools.
  context.backend.reduce_maximum(0);
  transfer_timestamps(context.backend, std::vector(4, 2e-3));
  const cpu_usage_meter meter;
  std::vector<double> latencies = transfer_timestamps(context.backend, intervals);
  report_metric(context, "cpu_percent", meter.get_percent());
  report_samples(context, latencies);
  context.backend.reduce_maximum(0);
}

/// The intervals are uniformly distributed from 0.2 to 1.8 times their mean.
void run_sparse(const workload_context& context) {
  const double mean_interval = context.parameter * 1e-6;
  std::vector<double> intervals(static_cast<std::size_t>(context.duration / mean_interval) + 1);
  // The fixed seed gives every variant the same intervals.
  std::mt19937 generator{7};
  std::uniform_real_distribution distribution{0.2 * mean_interval, 1.8 * mean_interval};
  std::ranges::generate(intervals, [&] { return distribution(generator); });
  measure_waiting(context, intervals);
}

void run_idle(const workload_context& context) { measure_waiting(context, {context.duration}); }

double count_open_descriptors() {
  return static_cast<double>(
      std::ranges::distance(std::filesystem::directory_iterator{"/proc/self/fd"}));
}

/// Sums `field`, in KiB, over the mappings of doze's shared segment in /proc/self/smaps.
double read_shared_segment_field(std::string_view field) {
  std::ifstream mappings{"/proc/self/smaps"};
  double total = 0;
  bool is_in_segment = false;
  for (std::string line; std::getline(mappings, line);) {
    if (line.contains("/memfd:doze")) is_in_segment = true;
    if (is_in_segment && line.starts_with(field)) {
      total += std::stod(line.substr(field.size()));
      is_in_segment = false;
    }
  }
  return total;
}

/// Each rank in turn enters a collective late, so that every rank has to notify sleeping ones.
void run_resource_usage(const workload_context& context) {
  backend& backend = context.backend;
  for (int late_rank = 0; late_rank < get_rank_count(); ++late_rank) {
    if (get_rank() == late_rank) sleep_for(context.duration / get_rank_count());
    backend.reduce_maximum(0);
  }
  report_metric(context, "descriptor_count", backend.reduce_maximum(count_open_descriptors()));
  report_metric(context, "mapped_kib", backend.reduce_maximum(read_shared_segment_field("Size:")));
  report_metric(context, "resident_kib", backend.reduce_maximum(read_shared_segment_field("Rss:")));
}

}  // namespace

std::vector<workload> get_waiting_workloads() {
  return {{"sparse", run_sparse, "MEAN_INTERVAL_US"},
          {"idle", run_idle},
          {"resource_usage", run_resource_usage, "", any_rank_count}};
}

}  // namespace bench
