// Clocks, timing loops and the output format of the workloads. All times are in seconds.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "backend.hpp"

namespace bench {

/// One execution of a workload.
struct workload_context {
  bench::backend& backend;
  /// The command-line argument that selected the workload, such as "ping_pong:8".
  std::string name;
  /// The number after the colon in `name`, or 0.
  int parameter;
  double duration;
};

int get_rank();
int get_rank_count();

/// CLOCK_MONOTONIC, which all ranks share because they run on one kernel.
double get_wall_time();
/// The CPU time of all threads of this process.
double get_cpu_time();

void sleep_for(double duration);
void sleep_until(double wall_time);

/// Runs a fixed amount of arithmetic, about a quarter of a millisecond, and returns the result.
double run_computation(double seed);

class cpu_usage_meter {
 public:
  /// The CPU time since construction, in percent of one core.
  [[nodiscard]] double get_percent() const {
    return 100 * (get_cpu_time() - start_cpu_time_) / (get_wall_time() - start_wall_time_);
  }

 private:
  double start_wall_time_ = get_wall_time();
  double start_cpu_time_ = get_cpu_time();
};

/// A committed vector datatype whose blocks are separated by gaps of the same size.
class strided_datatype {
 public:
  strided_datatype(int block_count, int block_length, MPI_Datatype element_datatype) {
    MPI_Type_vector(block_count, block_length, 2 * block_length, element_datatype, &handle_);
    MPI_Type_commit(&handle_);
  }
  strided_datatype(const strided_datatype&) = delete;
  strided_datatype& operator=(const strided_datatype&) = delete;
  ~strided_datatype() { MPI_Type_free(&handle_); }

  [[nodiscard]] MPI_Datatype get_handle() const { return handle_; }

 private:
  MPI_Datatype handle_ = MPI_DATATYPE_NULL;
};

/// Prints "result WORKLOAD METRIC VALUE" on rank 0.
void report_metric(const workload_context& context, std::string_view metric, double value);

/// Reports the metrics mean_us, median_us and maximum_us. `samples` must not be empty.
void report_samples(const workload_context& context, std::span<double> samples);

/// Collective. Calls `run_iterations` with growing counts for context.duration after a warm-up, and
/// reports mean_us: the time of one iteration divided by `operations_per_iteration`.
void measure_iterations(const workload_context& context,
                        const std::function<void(int)>& run_iterations,
                        int operations_per_iteration = 1);

/// Collective. Calls `take_sample` once to warm up and then for context.duration. A sample is the
/// maximum of the times that the ranks return. Reports the metrics of report_samples.
void measure_samples(const workload_context& context, const std::function<double()>& take_sample);

/// Returns the wall time of `function()`.
template <class Function>
double measure_wall_time(const Function& function) {
  const double start_time = get_wall_time();
  function();
  return get_wall_time() - start_time;
}

}  // namespace bench
