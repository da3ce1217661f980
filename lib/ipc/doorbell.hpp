#pragma once

#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ipc/shared_memory.hpp"
#include "ipc/shared_segment.hpp"

namespace doze::detail {

/// This process's slot in the shared segment, and the pipes with which the job's processes on this
/// host wake each other. It carries no data. One thread at a time may use it.
class DOZE_API doorbell {
 public:
  /// If the doorbell is turned off or cannot be set up, the segment is private to this process, so
  /// that every other rank appears to be absent.
  doorbell(int world_rank, int job_size);

  /// Why the segment is private; empty if it is shared.
  [[nodiscard]] const std::string& get_failure() const noexcept { return failure_; }
  [[nodiscard]] const shared_segment& get_segment() const noexcept { return *segment_; }

  /// Readable from a peer's signal() until clear(). Negative if the segment is private.
  [[nodiscard]] int descriptor() const noexcept { return pipe_.get(); }
  void clear() const noexcept;

  /// Makes the descriptor of `peer` readable. Returns false if its pipe cannot be opened.
  bool signal(slot_id peer) noexcept;

 private:
  void join_shared_segment(int world_rank, int job_size);
  void claim_slot(int world_rank, std::uint64_t pipe_inode);

  std::optional<shared_memory> shared_memory_;
  std::unique_ptr<void, decltype(&std::free)> private_memory_{nullptr, std::free};
  std::optional<shared_segment> segment_;
  std::string failure_;
  unique_fd pipe_;
  std::vector<unique_fd> peer_pipes_;  // By slot. Each is opened on first use.
};

}  // namespace doze::detail
