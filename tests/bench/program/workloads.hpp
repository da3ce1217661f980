// The workloads. Each is written once against `backend`, and runs in both benchmark programs.
#pragma once

#include <string_view>
#include <vector>

#include "measurement.hpp"

namespace bench {

inline constexpr int any_rank_count = 0;

struct workload {
  std::string_view name;
  void (*run)(const workload_context&);
  /// What workload_context::parameter means, or empty if the workload has no parameter.
  std::string_view parameter_name{};
  int rank_count = 2;
  int thread_level = MPI_THREAD_SINGLE;
};

std::vector<workload> get_throughput_workloads();
std::vector<workload> get_waiting_workloads();
std::vector<workload> get_late_peer_workloads();
std::vector<workload> get_pending_workloads();
std::vector<workload> get_thread_workloads();

/// Measures the round trip of a contiguous message.
void measure_ping_pong(const workload_context& context, int byte_count);

}  // namespace bench
