// Workloads in which one rank starts an operation after its peer has waited long enough to sleep.
// A missed notification appears here as a delay of milliseconds.
#include <algorithm>

#include "workloads.hpp"

namespace bench {
namespace {

/// How long the late rank stays outside MPI. It exceeds doze's spin time.
constexpr double entry_delay = 5e-3;

/// Returns a wall time, the same on all ranks, by which all have left the reduction, even if
/// spinning ranks share a core.
double agree_on_start_time(backend& backend) {
  return backend.reduce_maximum(get_wall_time()) + 15e-3;
}

/// A window from MPI_Win_create, which MPI cannot access with plain loads and stores.
class created_window {
 public:
  explicit created_window(int element_count) : memory_(static_cast<std::size_t>(element_count)) {
    MPI_Win_create(memory_.data(), element_count * MPI_Aint{sizeof(long)}, sizeof(long),
                   MPI_INFO_NULL, MPI_COMM_WORLD, &handle_);
  }
  created_window(const created_window&) = delete;
  created_window& operator=(const created_window&) = delete;
  ~created_window() { MPI_Win_free(&handle_); }

  [[nodiscard]] MPI_Win get_handle() const { return handle_; }

 private:
  std::vector<long> memory_;
  MPI_Win handle_ = MPI_WIN_NULL;
};

/// Rank 0 accumulates under a lock while the target waits in a barrier.
void run_locked_accumulate(const workload_context& context) {
  const int count = context.parameter;
  const std::vector<long> values(static_cast<std::size_t>(count), 1);
  const created_window window{count};
  measure_samples(context, [&] {
    double sample = 0;
    if (get_rank() == 0) {
      sleep_for(entry_delay);
      sample = measure_wall_time([&] {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.get_handle());
        MPI_Accumulate(values.data(), count, MPI_LONG, 1, 0, count, MPI_LONG, MPI_SUM,
                       window.get_handle());
        MPI_Win_unlock(1, window.get_handle());
      });
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return sample;
  });
}

/// Rank 0 accumulates into every second element while the target waits in a fence.
void run_strided_accumulate(const workload_context& context) {
  const int count = context.parameter;
  const std::vector<long> values(static_cast<std::size_t>(count), 1);
  const strided_datatype datatype{count, 1, MPI_LONG};
  const created_window window{2 * count};
  MPI_Win_fence(0, window.get_handle());
  measure_samples(context, [&] {
    if (get_rank() != 0) {
      MPI_Win_fence(0, window.get_handle());
      return 0.0;
    }
    sleep_for(entry_delay);
    return measure_wall_time([&] {
      MPI_Accumulate(values.data(), count, MPI_LONG, 1, 0, 1, datatype.get_handle(), MPI_SUM,
                     window.get_handle());
      MPI_Win_fence(0, window.get_handle());
    });
  });
}

/// Rank 0 reads from a target that stays outside MPI, so only a progress thread can serve it.
void run_passive_get(const workload_context& context) {
  const created_window window{1};
  const double end_time = agree_on_start_time(context.backend) + context.duration;
  std::vector<double> samples;
  while (get_rank() == 0 && (samples.empty() || get_wall_time() < end_time)) {
    sleep_for(2e-3);
    long value = 0;
    samples.push_back(measure_wall_time([&] {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.get_handle());
      MPI_Get(&value, 1, MPI_LONG, 1, 0, 1, MPI_LONG, window.get_handle());
      MPI_Win_unlock(1, window.get_handle());
    }));
  }
  if (get_rank() == 0) report_samples(context, samples);
  sleep_until(end_time + 4 * entry_delay);
}

/// Rank 1 can complete the collective once ranks 0 and 1 have entered; rank 2 enters much later.
/// A sample is the time from the later of the first two entries until rank 1 returns.
template <collective_kind Kind>
void run_partial_collective(const workload_context& context) {
  constexpr double last_entry_delay = 25e-3;
  // The rank that receives in the collective enters first, and sleeps.
  const int sending_rank = Kind == collective_kind::scan ? 0 : 1;
  const int rank = get_rank();
  std::vector<double> input(static_cast<std::size_t>(context.parameter) / sizeof(double));
  std::vector<double> output(input.size() * (Kind == collective_kind::gather ? 3 : 1));
  measure_samples(context, [&] {
    const double start_time = agree_on_start_time(context.backend);
    sleep_until(start_time);
    if (rank == sending_rank) sleep_until(start_time + entry_delay);
    if (rank == 2) sleep_until(start_time + last_entry_delay);
    const double entry_time = get_wall_time();
    context.backend.run_collective({Kind, input, output}, 1);
    const double exit_time = get_wall_time();
    // The next MPI call could notify a peer, and so hide a missed notification.
    sleep_until(start_time + last_entry_delay);
    const double later_entry_time = context.backend.reduce_maximum(rank == 2 ? 0 : entry_time);
    return rank == 1 ? exit_time - later_entry_time : 0;
  });
}

MPI_Comm create_subcommunicator(std::initializer_list<int> members) {
  MPI_Comm communicator = MPI_COMM_NULL;
  const int color = std::ranges::contains(members, get_rank()) ? 0 : MPI_UNDEFINED;
  MPI_Comm_split(MPI_COMM_WORLD, color, 0, &communicator);
  return communicator;
}

/// Two communicators share rank 4, as a row and a column of a process grid do. A sample is the time
/// from rank 4's entry into an allreduce on the row until every member has the result.
void run_overlapping_communicators(const workload_context& context) {
  constexpr int shared_rank = 4;
  MPI_Comm row = create_subcommunicator({0, 2, shared_rank});
  MPI_Comm column = create_subcommunicator({1, 3, shared_rank});
  if (column != MPI_COMM_NULL) MPI_Barrier(column);
  measure_samples(context, [&] {
    const double start_time = agree_on_start_time(context.backend);
    double sample = 0;
    if (row != MPI_COMM_NULL) {
      sleep_until(start_time + (get_rank() == shared_rank ? entry_delay : 0));
      double last_entry_time = get_wall_time();
      MPI_Allreduce(MPI_IN_PLACE, &last_entry_time, 1, MPI_DOUBLE, MPI_MAX, row);
      sample = get_wall_time() - last_entry_time;
    }
    // Ranks that have finished stay outside MPI, so that they do not compete for the cores.
    sleep_until(start_time + 4 * entry_delay);
    return sample;
  });
  for (MPI_Comm* communicator : {&row, &column}) {
    if (*communicator != MPI_COMM_NULL) MPI_Comm_free(communicator);
  }
}

/// Both ranks use the backend for some messages. Then rank 0 waits in the backend, and rank 1 makes
/// the matching call directly in MPI. A sample is the time from that call until both have returned.
void measure_direct_call(const workload_context& context, message_buffer buffer, bool is_send) {
  backend& backend = context.backend;
  const int rank = get_rank();
  measure_samples(context, [&] {
    constexpr int message_count = 20;
    const message_buffer empty_buffer{nullptr, 0, MPI_CHAR};
    if (rank == 0) backend.receive_messages(empty_buffer, message_count);
    for (int index = 0; rank == 1 && index < message_count; ++index) {
      sleep_for(300e-6);
      backend.send_message(empty_buffer);
    }
    if (rank == 1) sleep_for(entry_delay);
    const double entry_time = get_wall_time();
    const auto [data, count, datatype] = buffer;
    if (rank == 0) {
      is_send ? backend.receive_messages(buffer, 1) : backend.send_message(buffer);
    } else if (is_send) {
      MPI_Send(data, count, datatype, 0, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(data, count, datatype, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    const double exit_time = get_wall_time();
    // The next MPI call could notify rank 0, and so hide a missed notification.
    if (rank == 1) sleep_for(2 * entry_delay);
    return exit_time - backend.reduce_maximum(entry_time);
  });
}

template <bool IsSend>
void run_direct_call(const workload_context& context) {
  std::vector<char> data(static_cast<std::size_t>(context.parameter));
  measure_direct_call(context, {data.data(), context.parameter, MPI_CHAR}, IsSend);
}

void run_direct_strided_receive(const workload_context& context) {
  constexpr int block_length = 8;
  const strided_datatype datatype{context.parameter / block_length, block_length, MPI_CHAR};
  std::vector<char> data(2 * static_cast<std::size_t>(context.parameter));
  measure_direct_call(context, {data.data(), 1, datatype.get_handle()}, false);
}

}  // namespace

std::vector<workload> get_late_peer_workloads() {
  return {{"locked_accumulate", run_locked_accumulate, "ELEMENT_COUNT"},
          {"strided_accumulate", run_strided_accumulate, "ELEMENT_COUNT"},
          {"passive_get", run_passive_get},
          {"partial_gather", run_partial_collective<collective_kind::gather>, "BYTE_COUNT", 3},
          {"partial_gatherv", run_partial_collective<collective_kind::gatherv>, "BYTE_COUNT", 3},
          {"partial_scan", run_partial_collective<collective_kind::scan>, "BYTE_COUNT", 3},
          {"overlapping_communicators", run_overlapping_communicators, "", 5},
          {"direct_send", run_direct_call<true>, "BYTE_COUNT"},
          {"direct_receive", run_direct_call<false>, "BYTE_COUNT"},
          {"direct_strided_receive", run_direct_strided_receive, "BYTE_COUNT"}};
}

}  // namespace bench
