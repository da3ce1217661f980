#include "measurement.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <iostream>
#include <numeric>
#include <thread>
#include <vector>

namespace bench {
namespace {

constexpr double microseconds_per_second = 1e6;

double read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace

int get_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int get_rank_count() {
  int rank_count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  return rank_count;
}

double get_wall_time() { return read_clock(CLOCK_MONOTONIC); }

double get_cpu_time() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

void sleep_for(double duration) {
  std::this_thread::sleep_for(std::chrono::duration<double>{duration});
}

void sleep_until(double wall_time) { sleep_for(wall_time - get_wall_time()); }

double run_computation(double seed) {
  for (int index = 0; index < 40'000; ++index) seed = std::sqrt(seed + index);
  return seed;
}

void report_metric(const workload_context& context, std::string_view metric, double value) {
  if (get_rank() != 0) return;
  std::cout << "result " << context.name << ' ' << metric << ' ' << value << '\n' << std::flush;
}

void report_samples(const workload_context& context, std::span<double> samples) {
  std::ranges::sort(samples);
  const double mean =
      std::reduce(samples.begin(), samples.end()) / static_cast<double>(samples.size());
  report_metric(context, "mean_us", mean * microseconds_per_second);
  report_metric(context, "median_us", samples[samples.size() / 2] * microseconds_per_second);
  report_metric(context, "maximum_us", samples.back() * microseconds_per_second);
}

void measure_iterations(const workload_context& context,
                        const std::function<void(int)>& run_iterations,
                        int operations_per_iteration) {
  // The reduction gives every rank the same batch time, so all take the same branches.
  const auto run_batch = [&](int batch_size) {
    return context.backend.reduce_maximum(measure_wall_time([&] { run_iterations(batch_size); }));
  };
  // Batches must be long enough to amortize the difference between the ranks' start times.
  const double minimum_batch_time = context.duration / 8;
  int batch_size = 1;
  run_batch(batch_size);
  while (run_batch(batch_size) < minimum_batch_time) batch_size *= 2;

  double total_time = 0;
  double iteration_count = 0;
  while (total_time < context.duration) {
    const double batch_time = run_batch(batch_size);
    total_time += batch_time;
    iteration_count += batch_size;
    if (batch_time < minimum_batch_time) batch_size *= 2;
  }
  report_metric(context, "mean_us",
                total_time / iteration_count / operations_per_iteration * microseconds_per_second);
}

void measure_samples(const workload_context& context, const std::function<double()>& take_sample) {
  context.backend.reduce_maximum(take_sample());
  std::vector<double> samples;
  const double start_time = get_wall_time();
  while (context.backend.reduce_maximum(get_wall_time() - start_time) < context.duration ||
         samples.empty()) {
    samples.push_back(context.backend.reduce_maximum(take_sample()));
  }
  report_samples(context, samples);
}

}  // namespace bench
