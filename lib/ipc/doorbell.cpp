#include "ipc/doorbell.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include <cstdio>
#include <stdexcept>

#include "ipc/job_identity.hpp"
#include "os/yield.hpp"
#include "policy/settings.hpp"

namespace doze::detail {
namespace {

// A pipe, unlike an eventfd, can be opened through /proc without its owner's help. Every process
// opens it for reading too, so that a write never raises SIGPIPE.
unique_fd open_pipe(int pid, int descriptor, std::uint64_t inode) noexcept {
  std::array<char, 48> path{};
  static_cast<void>(std::snprintf(path.data(), path.size(), "/proc/%d/fd/%d", pid, descriptor));
  // The process may have exited and its id been reused, so only the same inode is accepted.
  const auto is_expected = [inode](const struct stat& file) {
    return S_ISFIFO(file.st_mode) && file.st_ino == inode;
  };
  struct stat file{};
  if (stat(path.data(), &file) != 0 || !is_expected(file)) return {};
  unique_fd pipe{open(path.data(), O_RDWR | O_NONBLOCK | O_CLOEXEC)};
  return pipe && fstat(pipe.get(), &file) == 0 && is_expected(file) ? std::move(pipe) : unique_fd{};
}

}  // namespace

doorbell::doorbell(int world_rank, int job_size) {
  try {
    if (read_flag("DOZE_DOORBELL")) {
      join_shared_segment(world_rank, job_size);
      return;
    }
    failure_ = "turned off by DOZE_DOORBELL";
  } catch (const std::runtime_error& error) {
    failure_ = error.what();
  }
  pipe_ = {};
  shared_memory_.reset();
  constexpr std::size_t slot_count = 2;
  const std::size_t byte_count = shared_segment::get_byte_count(job_size, slot_count);
  std::size_t capacity = byte_count + alignof(slot);
  private_memory_.reset(std::calloc(capacity, 1));
  void* memory = private_memory_.get();
  if (memory == nullptr) throw std::bad_alloc{};
  segment_.emplace(std::align(alignof(slot), byte_count, memory, capacity), job_size, slot_count);
  claim_slot(world_rank, 0);
}

void doorbell::join_shared_segment(int world_rank, int job_size) {
  const std::size_t slot_count = shared_segment::get_slot_count(job_size);
  shared_memory_.emplace(get_job_identity() + '/' + std::to_string(segment_version),
                         shared_segment::get_byte_count(job_size, slot_count));
  segment_.emplace(shared_memory_->data(), job_size, slot_count);
  peer_pipes_.resize(slot_count);

  std::array<int, 2> ends{};
  throw_on_error(pipe2(ends.data(), O_CLOEXEC), "pipe2");
  const unique_fd read_end{ends[0]};
  const unique_fd write_end{ends[1]};
  struct stat file{};
  throw_on_error(fstat(read_end.get(), &file), "fstat");
  pipe_ = open_pipe(getpid(), read_end.get(), file.st_ino);
  throw_on_error(pipe_.get(), "opening a pipe through /proc");
  claim_slot(world_rank, file.st_ino);
}

void doorbell::claim_slot(int world_rank, std::uint64_t pipe_inode) {
  constexpr const char* collision = "another job on this host has the same identity";
  const std::uint32_t index = ++segment_->header->allocated_count;
  if (index >= segment_->slots.size()) {
    throw std::runtime_error(index >= max_slots ? "more than 1023 ranks on this host" : collision);
  }
  slot& own = segment_->slots[index];
  own.cpu = sched_getcpu();
  own.is_bound_to_cpu = is_bound_to_one_cpu();
  own.world_rank = world_rank;
  own.pid = getpid();
  own.pipe_descriptor = pipe_.get();
  own.pipe_inode = pipe_inode;
  slot_id expected = no_slot;
  if (!segment_->directory[static_cast<std::size_t>(world_rank)].compare_exchange_strong(
          expected, static_cast<slot_id>(index))) {
    throw std::runtime_error(collision);
  }
  ++segment_->header->joined_count;
}

void doorbell::clear() const noexcept {
  std::array<char, 64> bytes{};
  [[maybe_unused]] const ssize_t count = read(pipe_.get(), bytes.data(), bytes.size());
}

bool doorbell::signal(slot_id peer) noexcept {
  const slot& target = segment_->slots[peer];
  unique_fd& pipe = peer_pipes_[peer];
  if (!pipe) pipe = open_pipe(target.pid, target.pipe_descriptor, target.pipe_inode);
  if (!pipe) return false;
  // A full pipe is readable already.
  [[maybe_unused]] const ssize_t count = write(pipe.get(), "", 1);
  return true;
}

}  // namespace doze::detail
