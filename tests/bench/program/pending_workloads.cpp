// Workloads with thousands of pending operations on rank 0.
#include "workloads.hpp"

namespace bench {
namespace {

/// Collective. Rank 0 starts context.parameter operations, which `get_operation(index)` describes.
template <class GetOperation>
void start_operations(const workload_context& context, const GetOperation& get_operation) {
  for (int index = 0; index < context.parameter; ++index) {
    if (get_rank() == 0) context.backend.start_background_operation(get_operation(index));
    // Rank 1 must enter MPI regularly, or the sends would fill the transport's queue, and MPI would
    // retry each of them in every poll.
    if (index % 32 == 0) context.backend.reduce_maximum(0);
  }
  context.backend.reduce_maximum(0);
}

/// A sample is the time to complete all of rank 0's strided synchronous sends of 4 KiB.
void run_send_backlog(const workload_context& context) {
  constexpr int block_length = 64;
  constexpr int block_count = 64;
  const strided_datatype datatype{block_count, block_length, MPI_CHAR};
  std::vector<char> data(std::size_t{2} * block_count * block_length);
  const message_buffer buffer{data.data(), 1, datatype.get_handle()};
  measure_samples(context, [&] {
    start_operations(context, [&](int /*index*/) {
      return background_operation{background_kind::synchronous_send, buffer, 0, MPI_COMM_WORLD};
    });
    return measure_wall_time([&] {
      if (get_rank() == 0) return context.backend.wait_for_background_operations();
      context.backend.receive_messages(buffer, context.parameter);
    });
  });
}

/// Measures an 8-byte ping-pong beside operations that have distinct tags. They are on a second
/// communicator, because MPI's own matching is linear in the receives of one communicator.
template <background_kind Kind>
void run_ping_pong_beside_pending(const workload_context& context) {
  MPI_Comm communicator = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator);
  std::vector<int> values(static_cast<std::size_t>(context.parameter));
  const auto get_operation = [&](int index, background_kind kind = Kind) {
    return background_operation{
        kind, {&values[static_cast<std::size_t>(index)], 1, MPI_INT}, index + 1, communicator};
  };
  start_operations(context, get_operation);
  measure_ping_pong(context, 8);

  const background_kind matching_kind = Kind == background_kind::synchronous_send
                                            ? background_kind::receive
                                            : background_kind::synchronous_send;
  for (int index = 0; get_rank() == 1 && index < context.parameter; ++index) {
    context.backend.start_background_operation(get_operation(index, matching_kind));
    if (index % 128 == 0) context.backend.wait_for_background_operations();
  }
  context.backend.wait_for_background_operations();
  MPI_Comm_free(&communicator);
}

}  // namespace

std::vector<workload> get_pending_workloads() {
  using enum background_kind;
  return {{"send_backlog", run_send_backlog, "OPERATION_COUNT"},
          {"pending_sends", run_ping_pong_beside_pending<synchronous_send>, "OPERATION_COUNT"},
          {"pending_receives", run_ping_pong_beside_pending<receive>, "OPERATION_COUNT"},
          {"pending_probes", run_ping_pong_beside_pending<probe>, "OPERATION_COUNT"}};
}

}  // namespace bench
