#include "mpi/progress/request_table.hpp"

#include "mpi/progress/error_handler.hpp"
#include "mpi/progress/vendor.hpp"
#include "os/clock.hpp"

namespace doze::detail {
namespace {

/// MPICH 5, MVAPICH and Intel MPI lose the completion of a persistent or file request that
/// MPI_Request_get_status has seen. The application's own request may be either.
bool supports_get_status(const request_op& op) noexcept {
  return is_open_mpi || op.kind == op_kind::progress_guard || op.kind == op_kind::collective ||
         op.kind == op_kind::one_sided ||
         (op.next_step == step::wait && op.kind != op_kind::other && op.tag != request_op::unknown);
}

void set_result(request_op& op, const MPI_Status& status, int code) noexcept {
  op.status = mpi::status{status};
  op.error = get_error_class(code);
}

}  // namespace

void request_table::operation_list::remove_holes() noexcept {
  std::size_t length = 0;
  std::size_t new_cursor = 0;
  std::size_t new_aged_length = 0;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (ops[i] == nullptr) continue;
    requests[length] = requests[i];
    ops[length] = ops[i];
    ops[length]->index = static_cast<std::uint32_t>(length);
    ++length;
    if (i < cursor) new_cursor = length;
    if (i < aged_length) new_aged_length = length;
  }
  requests.resize(length);
  ops.resize(length);
  cursor = new_cursor;
  aged_length = new_aged_length;
}

std::pair<std::size_t, std::size_t> request_table::operation_list::get_chunk(
    std::size_t max_length) noexcept {
  if (ops.size() > 2 * size) remove_holes();
  if (cursor >= ops.size()) cursor = 0;
  return {cursor, std::min(max_length, ops.size() - cursor)};
}

[[gnu::noinline]] void request_table::grow() {
  const std::size_t capacity = std::max(capacity_ + (capacity_ / 2), tuning::requests_per_chunk);
  for (operation_list& list : lists_) {
    // The spare half keeps compaction rare, and takes what run_retries() adds before it compacts.
    list.requests.reserve(2 * capacity);
    list.ops.reserve(2 * capacity);
  }
  completed_.reserve(capacity);
  capacity_ = capacity;
}

void request_table::replace(request_op& from, request_op& to) noexcept {
  to.list = from.list;
  from.list = list_id::none;
  to.index = from.index;
  get_list(to.list).ops[to.index] = &to;
}

void request_table::promote(request_op& op) noexcept {
  const list_id id = op.list;
  if (id != list_id::cold && id != list_id::cold_retry) return;
  erase(op);
  insert(op, id == list_id::cold ? list_id::hot : list_id::hot_retry);
}

void request_table::complete(operation_list& list, std::size_t index, const MPI_Status& status,
                             int code) {
  request_op& op = *list.ops[index];
  op.request = list.requests[index];
  erase(op);
  set_result(op, status, code);
  completed_.push_back(&op);
}

bool request_table::test_request(request_op& op) {
  int is_complete = 0;
  MPI_Status status{};
  const int code = invoke_mpi([&] { return MPI_Test(&op.request, &is_complete, &status); });
  if (is_complete == 0 && code == MPI_SUCCESS) return false;
  set_result(op, status, code);
  return true;
}

std::size_t request_table::test_one(operation_list& list, std::size_t index) {
  if (list.ops[index] == nullptr) return 0;
  int is_complete = 0;
  MPI_Status status{};
  ++poll_count_;
  const int code =
      invoke_mpi([&] { return MPI_Test(&list.requests[index], &is_complete, &status); });
  if (is_complete == 0 && code == MPI_SUCCESS) return 0;
  complete(list, index, status, code);
  return 1;
}

// Intel MPI leaves the error of a persistent request out of its status. So that no error is lost,
// every request that may have been truncated fails.
[[gnu::noinline]] void request_table::infer_errors(const operation_list& list, std::size_t first,
                                                   std::span<const int> indices,
                                                   MPI_Status* statuses) noexcept {
  const auto has_failed = [](const MPI_Status& status) { return status.MPI_ERROR != MPI_SUCCESS; };
  if (std::any_of(statuses, statuses + indices.size(), has_failed)) return;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const std::size_t index = first + static_cast<std::size_t>(indices[i]);
    if (list.requests[index] != MPI_REQUEST_NULL && list.ops[index]->kind != op_kind::send) {
      statuses[i].MPI_ERROR = MPI_ERR_TRUNCATE;
    }
  }
}

std::size_t request_table::test_range(operation_list& list, std::size_t first, std::size_t count) {
  // Open MPI's MPI_Testsome reports a completion one call later than MPI_Test does.
  return count == 1 ? test_one(list, first) : test_some(list, first, count);
}

[[gnu::noinline, gnu::flatten]] std::size_t request_table::test_some(operation_list& list,
                                                                     std::size_t first,
                                                                     std::size_t count) {
  // Uninitialized, because MPI writes what is read.
  std::array<int, tuning::requests_per_chunk> indices;
  std::array<MPI_Status, tuning::requests_per_chunk> statuses;
  int result_count = 0;
  ++poll_count_;
  const int code = invoke_mpi([&] {
    return MPI_Testsome(static_cast<int>(count), &list.requests[first], &result_count,
                        indices.data(), statuses.data());
  });
  std::size_t completed_count = 0;
  if (code != MPI_SUCCESS && get_error_class(code) != MPI_ERR_IN_STATUS) {
    // The call does not say which request failed.
    for (std::size_t i = first; i < first + count; ++i) completed_count += test_one(list, i);
    return completed_count;
  }
  if (result_count != MPI_UNDEFINED) completed_count = static_cast<std::size_t>(result_count);
  if (code != MPI_SUCCESS)
    infer_errors(list, first, {indices.data(), completed_count}, statuses.data());
  for (std::size_t i = 0; i < completed_count; ++i) {
    complete(list, first + static_cast<std::size_t>(indices[i]), statuses[i],
             code == MPI_SUCCESS ? code : statuses[i].MPI_ERROR);
  }
  return completed_count;
}

void request_table::test_hot() {
  operation_list& list = get_list(list_id::hot);
  const std::size_t length = list.ops.size();
  std::size_t completed_count = 0;
  for (std::size_t first = 0; first < length; first += tuning::requests_per_chunk) {
    completed_count +=
        test_range(list, first, std::min(tuning::requests_per_chunk, length - first));
  }
  if (completed_count != 0 && length > tuning::max_permanently_hot) test_in_order(list);
  list.compact();
}

// Some MPIs take in one message for each call, however many requests it has. So while requests
// complete in order, they are tested one by one.
[[gnu::noinline, gnu::flatten]] void request_table::test_in_order(operation_list& list) {
  for (std::size_t i = 0; i < list.ops.size(); ++i) {
    if (list.ops[i] != nullptr && test_one(list, i) == 0) return;
  }
}

[[gnu::noinline]] void request_table::test_cold_chunk() {
  operation_list& list = get_list(list_id::cold);
  const auto [first, count] = list.get_chunk(tuning::requests_per_chunk);
  is_sweep_productive_ = count != 0 && test_range(list, first, count) != 0;
  if (!is_sweep_productive_) list.cursor += count;
}

std::size_t request_table::get_chunk_count(list_id id) noexcept {
  operation_list& list = get_list(id);
  if (list.size == 0) return 0;
  const std::size_t length =
      id == list_id::cold ? tuning::requests_per_chunk : tuning::retries_per_chunk;
  list.get_chunk(length);
  // The sweep starts at the cursor, so both of its ends may be partial chunks.
  return (list.ops.size() / length) + 2;
}

request_table::progress_call request_table::drive_progress(int count) {
  const operation_list& list = get_list(size(list_id::hot) != 0 ? list_id::hot : list_id::cold);
  const bool uses_probe =
      list.ops.empty() || list.ops.back() == nullptr || !supports_get_status(*list.ops.back());
  int is_complete = 0;
  for (; count > 0 && is_complete == 0; --count) {
    ++poll_count_;
    if (uses_probe) {
      constexpr int rare_tag = 32767;  // A probe that finds a message does not poll.
      int has_message = 0;
      MPI_Iprobe(MPI_ANY_SOURCE, rare_tag, MPI_COMM_WORLD, &has_message, MPI_STATUS_IGNORE);
    } else {
      MPI_Request_get_status(list.requests.back(), &is_complete, MPI_STATUS_IGNORE);
    }
  }
  if (is_complete != 0) return progress_call::incomplete;
  return uses_probe ? progress_call::probe : progress_call::get_status;
}

void request_table::stamp_start_times() noexcept {
  for (const list_id id : {list_id::hot, list_id::hot_retry}) {
    for (request_op* op : get_list(id).ops) {
      if (op != nullptr && op->start_time == time_point{}) op->start_time = get_coarse_time();
    }
  }
}

void request_table::age() noexcept {
  for (const auto& [hot, cold] : {std::pair{list_id::hot, list_id::cold},
                                  std::pair{list_id::hot_retry, list_id::cold_retry}}) {
    operation_list& list = get_list(hot);
    const std::size_t length = list.size > tuning::max_permanently_hot ? list.aged_length : 0;
    for (std::size_t i = 0; i < length; ++i) {
      if (request_op* op = list.ops[i]) {
        erase(*op);
        insert(*op, cold);
      }
    }
    list.compact();
    list.aged_length = list.ops.size();
  }
}

}  // namespace doze::detail
