// Workloads with several threads in each rank.
#include <thread>

#include "workloads.hpp"

namespace bench {
namespace {

/// How long a new thread is given to enter its blocking call and to finish spinning.
constexpr double thread_start_delay = 30e-3;

/// Calls `function(thread_index)` on `thread_count` threads, which the result's destructor joins.
template <class Function>
std::vector<std::jthread> start_threads(int thread_count, const Function& function) {
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(thread_count));
  for (int index = 0; index < thread_count; ++index) threads.emplace_back(function, index);
  return threads;
}

void run_compute_thread(const workload_context& context) {
  const std::jthread compute_thread{[](const std::stop_token& stop_token) {
    volatile double value = 1;
    while (!stop_token.stop_requested()) value = run_computation(value);
  }};
  measure_ping_pong(context, 8);
}

/// Rank 0 calls `measure(end_time)` while `thread_count` of its threads are blocked in MPI_Probe.
/// Rank 1 stays outside MPI until after end_time, and then sends a message to each thread.
template <class Measure>
void measure_beside_blocked_threads(const workload_context& context, int thread_count,
                                    const Measure& measure) {
  const double start_time = context.backend.reduce_maximum(get_wall_time()) + thread_start_delay;
  const double end_time = start_time + context.duration;
  if (get_rank() == 1) {
    sleep_until(end_time + thread_start_delay);
    for (int tag = 0; tag < thread_count; ++tag) {
      MPI_Send(nullptr, 0, MPI_CHAR, 0, tag, MPI_COMM_WORLD);
    }
    return;
  }
  const auto threads = start_threads(thread_count, [](int tag) {
    MPI_Probe(1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(nullptr, 0, MPI_CHAR, 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  });
  sleep_until(start_time);
  measure(end_time);
}

void run_blocked_threads(const workload_context& context) {
  double cpu_percent = 0;
  measure_beside_blocked_threads(context, context.parameter, [&](double end_time) {
    const cpu_usage_meter meter;
    sleep_until(end_time);
    cpu_percent = meter.get_percent();
  });
  report_metric(context, "cpu_percent", cpu_percent);
}

/// A sample is the time to create, commit and free a datatype, which needs MPICH's global lock.
void run_local_calls(const workload_context& context) {
  measure_beside_blocked_threads(context, 1, [&](double end_time) {
    std::vector<double> samples;
    while (samples.empty() || get_wall_time() < end_time) {
      sleep_for(2e-3);
      samples.push_back(measure_wall_time([] { const strided_datatype datatype{2, 1, MPI_INT}; }));
    }
    report_samples(context, samples);
  });
}

/// The main threads exchange a message every millisecond, while a second thread of rank 1 is
/// blocked in MPI_Bcast. A sample is the time from the later entry until both have returned.
void run_exchange_beside_blocked_thread(const workload_context& context) {
  MPI_Comm communicator = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator);
  const auto broadcast_command = [&](int command) {
    MPI_Bcast(&command, 1, MPI_INT, 0, communicator);
  };
  const int peer = 1 - get_rank();
  {
    const auto threads = start_threads(get_rank() == 1 ? 1 : 0, broadcast_command);
    measure_samples(context, [&] {
      sleep_for(1e-3);
      const double entry_time = get_wall_time();
      double peer_entry_time = 0;
      MPI_Sendrecv(&entry_time, 1, MPI_DOUBLE, peer, 0, &peer_entry_time, 1, MPI_DOUBLE, peer, 0,
                   MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      return get_wall_time() - std::max(entry_time, peer_entry_time);
    });
    if (get_rank() == 0) broadcast_command(0);
  }
  MPI_Comm_free(&communicator);
}

/// Reports the time for each call of `run_operation(thread_index)` on context.parameter threads.
template <class Operation>
void measure_threaded_operation(const workload_context& context, const Operation& run_operation) {
  const auto run_iterations = [&](int iteration_count) {
    start_threads(context.parameter, [&](int thread_index) {
      for (int iteration = 0; iteration < iteration_count; ++iteration) run_operation(thread_index);
    });
  };
  measure_iterations(context, run_iterations, context.parameter);
}

void run_threaded_synchronous_send(const workload_context& context) {
  measure_threaded_operation(context, [rank = get_rank()](int tag) {
    int value = 0;
    if (rank == 0) MPI_Ssend(&value, 1, MPI_INT, 1, tag, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  });
}

/// Every thread of both ranks writes its own element of rank 0's window.
void run_threaded_put_and_flush(const workload_context& context) {
  void* memory = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(MPI_Aint{sizeof(int)} * 2 * context.parameter, sizeof(int), MPI_INFO_NULL,
                   MPI_COMM_WORLD, static_cast<void*>(&memory), &window);
  MPI_Win_lock_all(0, window);
  measure_threaded_operation(context, [&, rank = get_rank()](int thread_index) {
    MPI_Put(&thread_index, 1, MPI_INT, 0, 2 * thread_index + rank, 1, MPI_INT, window);
    MPI_Win_flush(0, window);
  });
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

}  // namespace

std::vector<workload> get_thread_workloads() {
  constexpr int multiple = MPI_THREAD_MULTIPLE;
  return {{"compute_thread", run_compute_thread, "", 2, MPI_THREAD_FUNNELED},
          {"blocked_threads", run_blocked_threads, "THREAD_COUNT", 2, multiple},
          {"local_calls", run_local_calls, "", 2, multiple},
          {"exchange_beside_blocked_thread", run_exchange_beside_blocked_thread, "", 2, multiple},
          {"threaded_synchronous_send", run_threaded_synchronous_send, "THREAD_COUNT", 2, multiple},
          {"threaded_put_and_flush", run_threaded_put_and_flush, "THREAD_COUNT", 2, multiple}};
}

}  // namespace bench
