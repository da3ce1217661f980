#include "mpi_backend.hpp"

#include <array>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "command_line.hpp"
#include "measurement.hpp"

namespace bench {
namespace {

enum class wait_mode : std::uint8_t { blocking, test_loop, yield_loop, sleep_loop };

class mpi_backend final : public backend {
 public:
  explicit mpi_backend(wait_mode mode, double sleep_duration = 0)
      : mode_(mode), sleep_duration_(sleep_duration) {}

  double reduce_maximum(double value) override {
    double maximum = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(&value, &maximum, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD, &request);
    wait_for_requests({&request, 1});
    return maximum;
  }

  void send_message(message_buffer buffer) override { send_to(buffer, peer_); }

  void receive_messages(message_buffer buffer, int message_count) override {
    for (int index = 0; index < message_count; ++index) receive_from(buffer, peer_);
  }

  void receive_timestamps(std::span<double> latencies) override {
    for (double& latency : latencies) {
      double send_time = 0;
      receive_from({&send_time, 1, MPI_DOUBLE}, peer_);
      latency = get_wall_time() - send_time;
    }
  }

  void run_ping_pong(message_buffer buffer, int iteration_count) override {
    for (int iteration = 0; iteration < iteration_count; ++iteration) {
      if (rank_ == 0) send_to(buffer, peer_);
      receive_from(buffer, peer_);
      if (rank_ == 1) send_to(buffer, peer_);
    }
  }

  void run_stream(std::span<double> values, int iteration_count) override {
    std::vector<MPI_Request> requests(values.size());
    const message_buffer acknowledgement{nullptr, 0, MPI_DOUBLE};
    for (int iteration = 0; iteration < iteration_count; ++iteration) {
      for (std::size_t index = 0; index < values.size(); ++index) {
        if (rank_ == 0) {
          MPI_Isend(&values[index], 1, MPI_DOUBLE, peer_, 0, MPI_COMM_WORLD, &requests[index]);
        } else {
          MPI_Irecv(&values[index], 1, MPI_DOUBLE, peer_, 0, MPI_COMM_WORLD, &requests[index]);
        }
      }
      wait_for_requests(requests);
      rank_ == 0 ? receive_from(acknowledgement, peer_) : send_to(acknowledgement, peer_);
    }
  }

  void run_collective(const collective_call& call, int iteration_count) override {
    for (int iteration = 0; iteration < iteration_count; ++iteration) call_collective(call);
  }

  void run_halo_exchange(int iteration_count) override {
    const std::array neighbours{(rank_ + rank_count_ - 1) % rank_count_, (rank_ + 1) % rank_count_};
    double value = 1;
    for (int iteration = 0; iteration < iteration_count; ++iteration) {
      value = run_computation(value);
      for (const int neighbour : neighbours) send_to({&value, 1, MPI_DOUBLE}, neighbour);
      for (const int neighbour : neighbours) receive_from({&value, 1, MPI_DOUBLE}, neighbour);
    }
  }

  void open_window() override {
    void* memory = nullptr;
    MPI_Win_allocate(sizeof(double), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &memory,
                     &window_);
    MPI_Win_lock_all(0, window_);
  }

  void run_put_and_flush(int iteration_count) override {
    const double value = 1;
    for (int iteration = 0; iteration < iteration_count; ++iteration) {
      MPI_Put(&value, 1, MPI_DOUBLE, peer_, 0, 1, MPI_DOUBLE, window_);
      MPI_Win_flush(peer_, window_);
    }
  }

  void close_window() override {
    MPI_Win_unlock_all(window_);
    MPI_Win_free(&window_);
  }

  void start_background_operation(const background_operation& operation) override {
    const auto [data, count, datatype] = operation.buffer;
    MPI_Request* request = &background_requests_.emplace_back();
    if (operation.kind == background_kind::synchronous_send) {
      MPI_Issend(data, count, datatype, peer_, operation.tag, operation.communicator, request);
    } else {
      MPI_Irecv(data, count, datatype, peer_, operation.tag, operation.communicator, request);
    }
  }

  void wait_for_background_operations() override {
    wait_for_requests(background_requests_);
    background_requests_.clear();
  }

 private:
  void wait_for_requests(std::span<MPI_Request> requests) const {
    const auto request_count = static_cast<int>(requests.size());
    if (mode_ == wait_mode::blocking) {
      MPI_Waitall(request_count, requests.data(), MPI_STATUSES_IGNORE);
      return;
    }
    while (true) {
      int is_complete = 0;
      // Open MPI's MPI_Testall does not check again after its progress call, but MPI_Test does.
      if (request_count == 1) {
        MPI_Test(requests.data(), &is_complete, MPI_STATUS_IGNORE);
      } else {
        MPI_Testall(request_count, requests.data(), &is_complete, MPI_STATUSES_IGNORE);
      }
      if (is_complete != 0) return;
      if (mode_ == wait_mode::yield_loop) std::this_thread::yield();
      if (mode_ == wait_mode::sleep_loop) sleep_for(sleep_duration_);
    }
  }

  static void send_to(message_buffer buffer, int destination) {
    MPI_Send(buffer.data, buffer.count, buffer.datatype, destination, 0, MPI_COMM_WORLD);
  }

  void receive_from(message_buffer buffer, int source) const {
    const auto [data, count, datatype] = buffer;
    if (mode_ == wait_mode::blocking) {
      MPI_Recv(data, count, datatype, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      return;
    }
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(data, count, datatype, source, 0, MPI_COMM_WORLD, &request);
    wait_for_requests({&request, 1});
  }

  void call_collective(const collective_call& call) const {
    const double* input = call.input.data();
    double* output = call.output.data();
    const auto count = static_cast<int>(call.input.size());
    switch (call.kind) {
      case collective_kind::barrier: MPI_Barrier(MPI_COMM_WORLD); break;
      case collective_kind::allreduce:
        MPI_Allreduce(input, output, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        break;
      case collective_kind::alltoall:
        MPI_Alltoall(input, count / rank_count_, MPI_DOUBLE, output, count / rank_count_,
                     MPI_DOUBLE, MPI_COMM_WORLD);
        break;
      case collective_kind::gather:
        MPI_Gather(input, count, MPI_DOUBLE, output, count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        break;
      case collective_kind::gatherv: {
        const std::vector<int> displacements(static_cast<std::size_t>(rank_count_));
        std::vector<int> counts = displacements;
        counts.at(1) = count;
        MPI_Gatherv(input, rank_ == 1 ? count : 0, MPI_DOUBLE, output, counts.data(),
                    displacements.data(), MPI_DOUBLE, 0, MPI_COMM_WORLD);
        break;
      }
      case collective_kind::scan:
        MPI_Scan(input, output, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        break;
    }
  }

  wait_mode mode_;
  double sleep_duration_;
  int rank_ = get_rank();
  int rank_count_ = get_rank_count();
  int peer_ = 1 - rank_;
  MPI_Win window_ = MPI_WIN_NULL;
  std::vector<MPI_Request> background_requests_;
};

}  // namespace

std::unique_ptr<backend> make_mpi_backend(std::string_view mode) {
  const auto [name, parameter] = split_parameter(mode);
  if (name == "blocking") return std::make_unique<mpi_backend>(wait_mode::blocking);
  if (name == "test_loop") return std::make_unique<mpi_backend>(wait_mode::test_loop);
  if (name == "yield_loop") return std::make_unique<mpi_backend>(wait_mode::yield_loop);
  if (name == "sleep_loop") {
    return std::make_unique<mpi_backend>(wait_mode::sleep_loop, parameter * 1e-6);
  }
  throw std::invalid_argument{"unknown mode '" + std::string{mode} + "'"};
}

}  // namespace bench
