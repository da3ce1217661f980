// Workloads in which no rank waits for long, so that they measure the overhead of each operation.
#include "workloads.hpp"

namespace bench {

void measure_ping_pong(const workload_context& context, int byte_count) {
  std::vector<char> data(static_cast<std::size_t>(byte_count));
  measure_iterations(context, [&](int iteration_count) {
    context.backend.run_ping_pong({data.data(), byte_count, MPI_CHAR}, iteration_count);
  });
}

namespace {

void run_ping_pong(const workload_context& context) {
  measure_ping_pong(context, context.parameter);
}

void run_strided_ping_pong(const workload_context& context) {
  constexpr int block_length = 64;
  const strided_datatype datatype{context.parameter / block_length, block_length, MPI_CHAR};
  std::vector<char> data(2 * static_cast<std::size_t>(context.parameter));
  measure_iterations(context, [&](int iteration_count) {
    context.backend.run_ping_pong({data.data(), 1, datatype.get_handle()}, iteration_count);
  });
}

void run_stream(const workload_context& context) {
  std::vector<double> values(static_cast<std::size_t>(context.parameter));
  measure_iterations(
      context, [&](int iteration_count) { context.backend.run_stream(values, iteration_count); },
      context.parameter);
}

template <collective_kind Kind>
void run_collective(const workload_context& context) {
  std::vector<double> input(static_cast<std::size_t>(context.parameter) / sizeof(double));
  std::vector<double> output(input.size());
  measure_iterations(context, [&](int iteration_count) {
    context.backend.run_collective({Kind, input, output}, iteration_count);
  });
}

void run_put_and_flush(const workload_context& context) {
  context.backend.open_window();
  measure_iterations(
      context, [&](int iteration_count) { context.backend.run_put_and_flush(iteration_count); });
  context.backend.close_window();
}

void run_halo_exchange(const workload_context& context) {
  measure_iterations(
      context, [&](int iteration_count) { context.backend.run_halo_exchange(iteration_count); });
}

}  // namespace

std::vector<workload> get_throughput_workloads() {
  return {{"ping_pong", run_ping_pong, "BYTE_COUNT"},
          {"strided_ping_pong", run_strided_ping_pong, "BYTE_COUNT"},
          {"stream", run_stream, "MESSAGE_COUNT"},
          {"barrier", run_collective<collective_kind::barrier>},
          {"allreduce", run_collective<collective_kind::allreduce>, "BYTE_COUNT"},
          {"alltoall", run_collective<collective_kind::alltoall>, "BYTE_COUNT"},
          {"put_and_flush", run_put_and_flush},
          {"halo_exchange", run_halo_exchange, "", any_rank_count}};
}

}  // namespace bench
