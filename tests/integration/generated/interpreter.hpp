// The state of one thread of one rank while it runs a generated program.
//
// A program is a sequence of steps. Every rank derives all steps from the seed, and runs its own
// part of each, in order and with no synchronization in between. A step cannot deadlock once all
// its participants have reached it, so by induction the program cannot deadlock. A rank may defer
// its wait for a nonblocking operation to a later step, which adds no dependency on a later step.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <deque>
#include <format>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "async_api.hpp"
#include "buffer.hpp"
#include "operation.hpp"
#include "random.hpp"
#include "watchdog.hpp"

namespace generated {

/// Ranks in MPI_COMM_WORLD. Step descriptions use these too.
using rank_list = std::vector<int>;
using operation_list = std::vector<operation*>;

/// Every rank knows every communicator, but only the members have a handle.
struct communicator {
  [[nodiscard]] bool is_inter() const { return !second_group.empty(); }
  [[nodiscard]] bool has_topology() const { return !sources.empty(); }
  [[nodiscard]] rank_list get_members() const;
  /// The rank that `world_rank` has in its own group.
  [[nodiscard]] int get_rank(int world_rank) const;
  /// The group that `world_rank` sends to.
  [[nodiscard]] const rank_list& get_peers(int world_rank) const;

  std::string name;
  MPI_Comm handle = MPI_COMM_NULL;
  rank_list first_group;
  rank_list second_group{};
  /// The neighbors of each member, which may include MPI_PROC_NULL.
  std::map<int, rank_list> sources{};
  std::map<int, rank_list> destinations{};
};

/// How all epochs of one window are synchronized.
enum class synchronization : std::uint8_t { fence, post_start, lock, permanent_lock_all };

struct window {
  const communicator* comm = nullptr;
  synchronization mode = synchronization::fence;
  int slot_word_count = 0;
  std::uint64_t edge_seed =
      0;  ///< For a window whose epochs all have the same origins and targets.
  bool uses_async_api = false;
  MPI_Win handle = MPI_WIN_NULL;
  std::span<unsigned> memory{};
};

/// A step has a tag for each purpose, so that it matches no message of another step.
enum class tag_purpose : std::uint8_t { data, ready, token, chain };

class interpreter {
 public:
  /// `base` has the group of MPI_COMM_WORLD, and no other thread uses it.
  interpreter(std::uint64_t program_seed, MPI_Comm base);

  /// Waits for the deferred operations that are due, and seeds the streams for the step.
  void prepare_step(int index);
  /// Publishes the step's description. If this rank participates, returns true, possibly late.
  bool enter_step(const rank_list& ranks, const std::string& description);
  /// With a probability of 1 / denominator, sleeps for long enough that the peers sleep too.
  void delay_randomly(int denominator);
  /// Decides between doze's operation and the raw call. It is always false without doze.
  bool should_use_async();

  [[nodiscard]] int get_tag(tag_purpose purpose) const;
  const communicator& draw_communicator(bool (*is_eligible)(const communicator&));
  buffer make_buffer(int element_count, layout_kind kind);
  operation& add_operation(const char* name);

  void wait_for(const operation_list& operations);
  /// Waits now, or at the start of one of the next steps.
  void wait_or_defer(const operation_list& operations);
  void wait_for_deferred(int last_due_index);
  void wait_for_all_deferred() { wait_for_deferred(std::numeric_limits<int>::max()); }

  /// The digest is a sum, so it does not depend on the order of completions.
  void record_result(int index, std::uint64_t hash);

  int rank = 0;
  int step_index = 0;
  /// The same on all ranks. Draw from it only before the step's code depends on the rank.
  random_stream shared;
  /// For the choices of this rank, which are the same with and without doze.
  random_stream local;
  rank_list participants;
  std::uint64_t digest = 0;

  buffer_pool buffers;
  std::deque<collective_call> collective_calls;
  std::deque<communicator> communicators;
  std::deque<window> windows;
  std::vector<std::jthread> compute_threads;
  std::unique_ptr<async_api> async = make_async_api();

 private:
  std::uint64_t program_seed_;
  random_stream async_choices_;
  std::deque<operation> operations_;
  std::multimap<int, operation*> deferred_;  ///< By the index of the step that waits.
};

bool contains_rank(const rank_list& ranks, int rank);

/// Yields now and then, since the peer of a test loop may need this core.
template <class Test>
void poll_until(Test test) {
  for (unsigned attempt_count = 1; !test(); ++attempt_count) {
    if (attempt_count % 64 == 0) std::this_thread::yield();
  }
}

}  // namespace generated
