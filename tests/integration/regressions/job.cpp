#include "job.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <numeric>
#include <string>
#include <thread>

namespace regressions {
namespace {

constexpr auto quiet_interval = 15ms;

/// Returns the threads' context switch counts, or an empty string if one of them is runnable.
std::string read_switch_counts(std::span<const pid_t> thread_ids) {
  std::string counts;
  for (const pid_t thread_id : thread_ids) {
    std::ifstream status{"/proc/" + std::to_string(thread_id) + "/status"};
    REQUIRE(status.is_open());
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("State:") && !line.contains("sleeping")) return {};
      if (line.contains("ctxt_switches")) counts += line;
    }
  }
  return counts;
}

}  // namespace

int get_world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

std::vector<int> make_sequence(int element_count, int first_value) {
  std::vector<int> values(static_cast<std::size_t>(element_count));
  std::iota(values.begin(), values.end(), first_value);
  return values;
}

MPI_Datatype make_strided_type(int block_count, int block_length) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(block_count, block_length, 2 * block_length, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

void wait_until_asleep(std::span<const pid_t> thread_ids) {
  for (;;) {
    const std::string counts = read_switch_counts(thread_ids);
    std::this_thread::sleep_for(counts.empty() ? 1ms : quiet_interval);
    if (!counts.empty() && counts == read_switch_counts(thread_ids)) return;
  }
}

local_job::local_job() {
  int rank_count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  process_ids_.resize(static_cast<std::size_t>(rank_count));
  const pid_t process_id = getpid();
  // MPI_Alltoall connects every pair of ranks.
  const std::vector<pid_t> copies(process_ids_.size(), process_id);
  MPI_Alltoall(copies.data(), 1, MPI_INT, process_ids_.data(), 1, MPI_INT, MPI_COMM_WORLD);

  int descriptor = rank == 0 ? memfd_create("checkpoints", MFD_CLOEXEC) : -1;
  MPI_Bcast(&descriptor, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (rank != 0) {
    const std::string path =
        "/proc/" + std::to_string(process_ids_[0]) + "/fd/" + std::to_string(descriptor);
    descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
  }
  const std::size_t byte_count = process_ids_.size() * sizeof(std::atomic<int>);
  REQUIRE(ftruncate(descriptor, static_cast<off_t>(byte_count)) == 0);
  void* memory = mmap(nullptr, byte_count, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  REQUIRE(memory != MAP_FAILED);
  checkpoints_ = {static_cast<std::atomic<int>*>(memory), process_ids_.size()};
  MPI_Barrier(MPI_COMM_WORLD);
  close(descriptor);
}

local_job::~local_job() { munmap(checkpoints_.data(), checkpoints_.size_bytes()); }

void local_job::wait_until_rank_sleeps(int peer) const {
  wait_until_asleep({&process_ids_.at(static_cast<std::size_t>(peer)), 1});
}

void local_job::pass_checkpoint(int checkpoint) const {
  checkpoints_[static_cast<std::size_t>(rank)] = checkpoint;
}

void local_job::wait_for_checkpoint(int peer, int checkpoint) const {
  // The spin keeps two ranks within a microsecond of each other, which a test of a race needs.
  const auto spin_deadline = std::chrono::steady_clock::now() + 200us;
  while (checkpoints_[static_cast<std::size_t>(peer)] < checkpoint) {
    if (std::chrono::steady_clock::now() > spin_deadline) std::this_thread::sleep_for(100us);
  }
}

}  // namespace regressions
