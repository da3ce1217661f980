// The layout of the memory that a job's processes on one host share. It starts as all zeros.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace doze::detail {

/// The index of a process in the segment.
using slot_id = std::uint16_t;
inline constexpr slot_id no_slot = 0;
inline constexpr std::size_t max_slots = 1024;

/// Part of the segment's name, so that releases with different layouts never share one.
inline constexpr int segment_version = 4;

using shared_counter = std::atomic<std::uint32_t>;
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

/// A set of slots. All accesses are sequentially consistent.
class slot_set {
 public:
  [[nodiscard]] bool contains(slot_id id) const noexcept {
    return (words_[id / 64U].load() & get_mask(id)) != 0;
  }
  void insert(slot_id id) noexcept {
    if (!contains(id)) words_[id / 64U].fetch_or(get_mask(id));
  }
  void erase(slot_id id) noexcept { words_[id / 64U].fetch_and(~get_mask(id)); }

  /// `last` is the highest slot that can be in the set.
  [[nodiscard]] bool empty(slot_id last) const noexcept {
    for (std::size_t index = 0; index <= last / 64U; ++index) {
      if (words_[index].load() != 0) return false;
    }
    return true;
  }

  template <class Function>
  void for_each(slot_id last, Function function) const {
    for (std::size_t index = 0; index <= last / 64U; ++index) {
      for (std::uint64_t bits = words_[index].load(); bits != 0; bits &= bits - 1) {
        function(
            static_cast<slot_id>((index * 64) + static_cast<unsigned>(std::countr_zero(bits))));
      }
    }
  }

 private:
  static constexpr std::uint64_t get_mask(slot_id id) noexcept {
    return std::uint64_t{1} << (id % 64U);
  }

  std::array<std::atomic<std::uint64_t>, max_slots / 64> words_;
};

/// The collectives that one process has entered in one group of ranks. Only its owner writes it.
struct group_record {
  std::atomic<std::uint64_t> group_id;  ///< A hash of the members. 0 marks a free record.
  shared_counter entered_count;         ///< Of those that need all members.
  shared_counter entered_as_root_count;
  // Only the owner reads these.
  std::uint32_t completed_count;
  std::uint32_t completed_rooted_count;
};

/// The state of one process.
struct slot {
  /// The bits of `state`. A peer that clears `asleep` must write to the pipe.
  enum state_bit : std::uint32_t {  // NOLINT(performance-enum-size): the type of `state`.
    asleep = 1U << 0U,
    woken = 1U << 1U,     ///< A peer has cleared `asleep`.
    notified = 1U << 2U,  ///< A peer had an event that may concern the owner.
    // What the owner sleeps in, besides messages.
    awaits_arrival = 1U << 3U,
    in_collective = 1U << 4U,
    in_one_sided = 1U << 5U,
  };

  // Peers read this cache line on every send, and it changes only around a sleep.
  alignas(64) std::atomic<std::uint32_t> state;
  std::atomic<std::int32_t> cpu;  ///< Where the owner last polled.
  /// All of the owner's MPI calls follow the protocol.
  std::atomic<bool> is_notifying;
  /// `epoch` counts every message that the owner's MPI takes from a local peer.
  std::atomic<bool> has_exact_events;
  /// `groups` was full, so a missing record proves nothing.
  std::atomic<bool> has_group_overflow;
  // Written once, before the slot is in the directory.
  bool is_bound_to_cpu;
  std::int32_t world_rank;
  std::int32_t pid;
  std::int32_t pipe_descriptor;
  std::uint64_t pipe_inode;

  /// Advances after the owner has initiated or completed an operation, or handled an event.
  alignas(64) shared_counter epoch;

  /// Peers that sleep on an operation which the owner's MPI must advance.
  alignas(64) slot_set dependents;
  /// Peers that ask the owner to poll, and to wake them afterwards.
  slot_set requesters;

  /// By the sender's slot: messages that it has sent to the owner, and that the owner has received.
  alignas(64) std::array<shared_counter, max_slots> sent_counts;
  std::array<shared_counter, max_slots> received_counts;

  /// A hash table with linear probing.
  std::array<group_record, 256> groups;
};

struct segment_header {
  alignas(64) shared_counter allocated_count;
  shared_counter joined_count;  ///< Slots that are in the directory.
  alignas(64) shared_counter sleeper_count;
  alignas(64) shared_counter one_sided_sleeper_count;
};

/// A view of the segment: the header, the slots, and each world rank's slot.
struct shared_segment {
  static constexpr std::size_t get_slot_count(int job_size) noexcept {
    return std::min(static_cast<std::size_t>(job_size) + 1, max_slots);
  }

  static constexpr std::size_t get_byte_count(int job_size, std::size_t slot_count) noexcept {
    return sizeof(segment_header) + (slot_count * sizeof(slot)) +
           (static_cast<std::size_t>(job_size) * sizeof(slot_id));
  }

  /// `memory` has get_byte_count() bytes, and is aligned to a cache line.
  shared_segment(void* memory, int job_size, std::size_t slot_count) noexcept
      : header(static_cast<segment_header*>(memory)),
        slots(reinterpret_cast<slot*>(header + 1), slot_count),
        directory(reinterpret_cast<std::atomic<slot_id>*>(slots.data() + slot_count),
                  static_cast<std::size_t>(job_size)) {}

  /// Returns no_slot for a rank that is on another host, has not joined, or is not in the job.
  [[nodiscard]] slot_id find_slot(int world_rank) const noexcept {
    const auto index = static_cast<std::size_t>(world_rank);
    return index < directory.size() ? directory[index].load(std::memory_order_acquire) : no_slot;
  }

  [[nodiscard]] slot_id get_last_slot() const noexcept {
    return static_cast<slot_id>(
        std::min<std::size_t>(header->allocated_count.load(), slots.size() - 1));
  }

  segment_header* header;
  std::span<slot> slots;
  std::span<std::atomic<slot_id>> directory;
};

}  // namespace doze::detail
