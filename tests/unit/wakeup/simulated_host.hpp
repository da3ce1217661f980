// Several instances of wakeup_protocol over one segment on the heap, with no system calls.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "mpi/wakeup/wakeup_protocol.hpp"

namespace doze::detail {

class simulated_host;

/// A process that has joined the segment. Its doorbell is a flag.
class simulated_process final : public wakeup_actions {
 public:
  simulated_process(simulated_host& host, int world_rank, int local_rank_count);

  bool signal_peer(slot_id peer) noexcept override;
  void clear_doorbell() noexcept override {
    is_doorbell_readable = false;
    ++clear_count;
  }
  void interrupt_sleepers() noexcept override { ++interruption_count; }

  const int rank;
  wakeup_protocol protocol;
  /// This process's view of MPI_COMM_WORLD.
  const std::shared_ptr<rank_group> world = make_group({});
  bool is_doorbell_readable = false;
  bool can_signal = true;
  int received_signal_count = 0;
  int clear_count = 0;
  int interruption_count = 0;

  /// `members` holds world ranks.
  static std::shared_ptr<rank_group> make_group(const std::vector<int>& members) {
    return std::make_shared<rank_group>(members, members, false);
  }

 private:
  simulated_host& host_;
};

class simulated_host {
 public:
  explicit simulated_host(int job_size)
      : memory_(shared_segment::get_byte_count(job_size, shared_segment::get_slot_count(job_size)) /
                    sizeof(cache_line) +
                1),
        segment(memory_.data(), job_size, shared_segment::get_slot_count(job_size)) {}
  simulated_host(const simulated_host&) = delete;
  simulated_host& operator=(const simulated_host&) = delete;

  /// Claims the next slot, as class doorbell does. `local_rank_count` is 0 if it is unknown.
  simulated_process& join(int world_rank, int local_rank_count = 0) {
    const auto id = static_cast<slot_id>(++segment.header->allocated_count);
    segment.slots[id].world_rank = world_rank;
    segment.directory[static_cast<std::size_t>(world_rank)] = id;
    ++segment.header->joined_count;
    return *processes.emplace_back(
        std::make_unique<simulated_process>(*this, world_rank, local_rank_count));
  }

  [[nodiscard]] slot& get_slot(const simulated_process& process) const {
    return segment.slots[segment.find_slot(process.rank)];
  }

 private:
  struct alignas(64) cache_line {
    std::array<std::byte, 64> bytes{};
  };

  std::vector<cache_line> memory_;

 public:
  shared_segment segment;
  std::vector<std::unique_ptr<simulated_process>> processes;  ///< In the order of their slots.
  time_point now{1h};
  int signal_count = 0;
};

inline simulated_process::simulated_process(simulated_host& host, int world_rank,
                                            int local_rank_count)
    : rank(world_rank), protocol(*this, host.segment, world_rank, local_rank_count), host_(host) {}

inline bool simulated_process::signal_peer(slot_id peer) noexcept {
  if (!can_signal) return false;
  simulated_process& target = *host_.processes[peer - 1U];
  target.is_doorbell_readable = true;
  ++target.received_signal_count;
  ++host_.signal_count;
  return true;
}

/// Reports one message between each pair of processes, so that no timer for a first connection
/// applies afterwards.
inline void connect_processes(simulated_host& host) {
  for (const auto& sender : host.processes) {
    for (const auto& receiver : host.processes) {
      if (sender->rank >= receiver->rank) continue;
      const shared_operation send{.type = operation_type::send, .peer = receiver->rank};
      const shared_operation receive{.type = operation_type::receive, .peer = sender->rank};
      sender->protocol.start(send);
      sender->protocol.finish(send);
      sender->protocol.flush(true);
      receiver->protocol.start(receive);
      receiver->protocol.finish(receive, true, sender->rank);
      receiver->protocol.flush(true);
    }
  }
}

}  // namespace doze::detail
