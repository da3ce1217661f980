#include <doze/mpi/detail/drain_call.hpp>

#include <algorithm>
#include <string_view>

#include "mpi/progress/mpi_source.hpp"
#include "os/assert.hpp"
#include "os/time.hpp"
#include "policy/operation_tuning.hpp"

namespace doze::detail {
namespace {

bool is_awaited_by_drain(const request_op& op, const mpi_source& source) noexcept {
  return op.source == &source && op.kind != op_kind::progress_guard &&
         std::string_view{op.name} != drain_call::name;
}

std::vector<pending_operation> list_awaited_operations(const mpi_source& source) {
  std::vector<pending_operation> operations;
  engine::get().table.stamp_start_times();
  const time_point now = get_coarse_time();
  engine::get().table.for_each([&](const request_op& op) {
    if (is_awaited_by_drain(op, source)) operations.push_back(describe_operation(op, now));
  });
  return operations;
}

}  // namespace

int drain_call::operator()(request_op& op, std::vector<pending_operation>& remaining) {
  DOZE_ASSERT(inside_doze);
  op.next_step = step::done;
  if (op.source == nullptr) return MPI_SUCCESS;  // Its io_context has been destroyed.
  mpi_source& source = *op.source;
  const time_point now = std::chrono::steady_clock::now();
  if (!deadline_) deadline_ = add_saturated(now, std::max(timeout_, duration::zero()));

  // A ready handler counts as pending work, because it may initiate an operation.
  const bool is_busy = source.get_scheduler().has_ready_handlers() ||
                       engine::get().table.any_of([&](const request_op& other) {
                         return is_awaited_by_drain(other, source);
                       });
  if (is_busy) {
    idle_since_.reset();
  } else if (!idle_since_) {
    idle_since_ = now;
  }

  const time_point end =
      idle_since_ ? std::min(*deadline_, *idle_since_ + drain_idle_time) : *deadline_;
  if (now < end) {
    op.next_step = step::retry;
    source.wake_by(end);
  } else {
    remaining = list_awaited_operations(source);
  }
  return MPI_SUCCESS;
}

}  // namespace doze::detail
