#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <doze/mpi/detail/request_op.hpp>

#include "os/assert.hpp"
#include "policy/tuning.hpp"

namespace doze::detail {

/// The library's pending operations: those with a request, and those that are retried.
///
/// A poll costs time for each operation in it, so only *hot* operations are in every poll. One that
/// stays pending becomes *cold*, and the cold ones are swept a chunk at a time.
class request_table {
 public:
  using list_id = request_op::list_id;

  /// The MPI call that drive_progress() made, unless a completed request may have shortened it.
  enum class progress_call : unsigned char { get_status, probe, incomplete };

  /// Includes completed operations that have not been taken.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t size(list_id id) const noexcept { return get_list(id).size; }

  /// After this, adding `count` operations cannot fail. `count` is small.
  void reserve(std::size_t count = 1) {
    if (size_ + count > capacity_) grow();
  }
  /// `id` is `hot` or `hot_retry`.
  void add(request_op& op, list_id id) noexcept {
    ++size_;
    insert(op, id);
  }
  void remove(request_op& op) noexcept {
    --size_;
    erase(op);
  }
  /// Gives the entry of `from` to `to`, which must have the same request.
  void replace(request_op& from, request_op& to) noexcept;
  /// Makes the next poll include `op`.
  void promote(request_op& op) noexcept;

  /// Tests a request that is not in the table. Returns whether it has completed.
  static bool test_request(request_op& op);

  // These set the status and error of each completed operation, and queue it for take_completed().
  void test_hot();
  void test_cold_chunk();
  /// Returns null if there is none.
  request_op* take_completed() noexcept {
    if (next_completed_ == completed_.size()) {
      completed_.clear();
      next_completed_ = 0;
      return nullptr;
    }
    --size_;
    return completed_[next_completed_++];
  }

  /// Calls `retry(request_op&)` for the hot retries, or for the next chunk of cold ones. That may
  /// add operations, and remove its argument.
  template <class Retry>
  void run_retries(list_id id, Retry retry) {
    operation_list& list = get_list(id);
    const auto [first, count] = id == list_id::hot_retry
                                    ? std::pair{0UZ, list.ops.size()}
                                    : list.get_chunk(tuning::retries_per_chunk);
    ++iteration_depth_;
    for (std::size_t i = first; i < first + count; ++i) {
      if (list.ops[i] != nullptr) retry(*list.ops[i]);
    }
    --iteration_depth_;
    list.cursor += count;
    if (id == list_id::hot_retry) list.compact();
  }

  /// The calls of test_cold_chunk() or run_retries() that cover the whole list `id`.
  [[nodiscard]] std::size_t get_chunk_count(list_id id) noexcept;
  /// Whether the last cold chunk had a completion. Requests tend to complete in order.
  [[nodiscard]] bool is_sweep_productive() const noexcept { return is_sweep_productive_; }

  /// Makes MPI poll `count` times, at a cost that does not depend on the table's size.
  progress_call drive_progress(int count);

  /// Sets the start time of the operations that have none. Most complete before it is needed.
  void stamp_start_times() noexcept;
  /// Call this at regular intervals. It makes cold what was already hot at the previous call.
  void age() noexcept;

  /// Calls of MPI so far. Each lets it handle at least one queued message.
  [[nodiscard]] std::uint64_t get_poll_count() const noexcept { return poll_count_; }
  void count_poll() noexcept { ++poll_count_; }

  template <class Predicate>
  [[nodiscard]] bool any_of(Predicate predicate) const {
    return std::ranges::any_of(lists_, [&](const operation_list& list) {
      return std::ranges::any_of(list.ops, [&](request_op* op) { return op && predicate(*op); });
    });
  }

  template <class Function>
  void for_each(Function function) const {
    static_cast<void>(any_of([&](request_op& op) {
      function(op);
      return false;
    }));
  }

 private:
  /// In the order of insertion. A hole has a null request and a null operation.
  struct operation_list {
    void compact() noexcept {
      if (size != ops.size()) remove_holes();
    }
    void remove_holes() noexcept;
    /// Returns the index and the length of the chunk at the cursor.
    std::pair<std::size_t, std::size_t> get_chunk(std::size_t max_length) noexcept;

    std::vector<MPI_Request> requests;
    std::vector<request_op*> ops;
    std::size_t size = 0;         // Without holes.
    std::size_t cursor = 0;       // Where the sweep of a cold list continues.
    std::size_t aged_length = 0;  // The entries of a hot list that the last age() saw.
  };

  [[nodiscard]] operation_list& get_list(list_id id) noexcept {
    return lists_[std::to_underlying(id) - 1U];
  }
  [[nodiscard]] const operation_list& get_list(list_id id) const noexcept {
    return lists_[std::to_underlying(id) - 1U];
  }

  void insert(request_op& op, list_id id) noexcept {
    DOZE_ASSERT(op.list == list_id::none);
    operation_list& list = get_list(id);
    if (list.ops.size() == list.ops.capacity() && iteration_depth_ == 0) list.compact();
    op.list = id;
    op.index = static_cast<std::uint32_t>(list.ops.size());
    list.requests.push_back(op.request);
    list.ops.push_back(&op);
    ++list.size;
  }
  void erase(request_op& op) noexcept {
    operation_list& list = get_list(op.list);
    op.list = list_id::none;
    DOZE_ASSERT(list.ops[op.index] == &op);
    list.requests[op.index] = MPI_REQUEST_NULL;
    list.ops[op.index] = nullptr;
    --list.size;
  }

  void grow();
  void test_in_order(operation_list& list);
  std::size_t test_range(operation_list& list, std::size_t first, std::size_t count);
  std::size_t test_some(operation_list& list, std::size_t first, std::size_t count);
  std::size_t test_one(operation_list& list, std::size_t index);
  static void infer_errors(const operation_list& list, std::size_t first,
                           std::span<const int> indices, MPI_Status* statuses) noexcept;
  void complete(operation_list& list, std::size_t index, const MPI_Status& status, int code);

  std::array<operation_list, 4> lists_;
  std::vector<request_op*> completed_;
  std::size_t next_completed_ = 0;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  std::uint64_t poll_count_ = 0;
  unsigned iteration_depth_ = 0;
  bool is_sweep_productive_ = false;
};

}  // namespace doze::detail
