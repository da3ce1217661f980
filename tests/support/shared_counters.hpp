// One counter for each rank, in a file that all ranks map. Tests synchronize through it without
// calling MPI, which would make progress and wake the peer. Simulated hosts share the file system.
#pragma once

#include <doctest/doctest.h>
#include <fcntl.h>
#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <span>
#include <string>
#include <thread>

namespace doze::test {

/// Blocks the calling thread until `predicate` is true.
inline void wait_until(const std::function<bool()>& predicate) {
  while (!predicate()) std::this_thread::sleep_for(std::chrono::microseconds{100});
}

/// A barrier on MPI_COMM_WORLD that sleeps between tests, so that oversubscribed ranks can run.
inline void wait_at_barrier() {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  wait_until([&] {
    int is_complete = 0;
    MPI_Test(&request, &is_complete, MPI_STATUS_IGNORE);
    return is_complete != 0;
  });
}

class shared_counters {
 public:
  /// Collective over MPI_COMM_WORLD. Every counter starts at 0.
  shared_counters() {
    int rank = 0;
    int rank_count = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    std::string path = P_tmpdir "/doze-counters-XXXXXX";
    int fd = rank == 0 ? mkstemp(path.data()) : -1;
    MPI_Bcast(path.data(), static_cast<int>(path.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
    if (rank != 0) fd = open(path.c_str(), O_RDWR);
    const auto count = static_cast<std::size_t>(rank_count);
    REQUIRE(ftruncate(fd, static_cast<off_t>(count * sizeof(long))) == 0);
    void* memory = mmap(nullptr, count * sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(memory != MAP_FAILED);
    counters_ = {static_cast<long*>(memory), count};
    close(fd);
    wait_at_barrier();
    if (rank == 0) unlink(path.c_str());
  }
  shared_counters(const shared_counters&) = delete;
  shared_counters& operator=(const shared_counters&) = delete;
  ~shared_counters() { munmap(counters_.data(), counters_.size_bytes()); }

  std::atomic_ref<long> operator[](int rank) const {
    return std::atomic_ref{counters_[static_cast<std::size_t>(rank)]};
  }

 private:
  std::span<long> counters_;
};

}  // namespace doze::test
