#include <doze/mpi/detail/collective_arbiter.hpp>

#include <algorithm>
#include <random>
#include <vector>

#include "mpi/progress/error_handler.hpp"
#include "os/assert.hpp"

namespace doze::detail {
namespace {

// The engine's lock guards both variables.

/// The arbiters at which every member has arrived, and which have neither won nor failed.
std::vector<const collective_arbiter*> arbiter_candidates;
/// The candidate for which this process is voting, or null.
const collective_arbiter* reserved_arbiter = nullptr;

}  // namespace

int collective_arbiter::advance(request_op& op) {
  DOZE_ASSERT(inside_doze);
  DOZE_ASSERT(op.kind == op_kind::collective);
  const int code = advance_phase(op);
  // In either case this is the last call, and the operation is about to be freed.
  if (code != MPI_SUCCESS || op.next_step == step::done) remove_candidate();
  return code;
}

int collective_arbiter::advance_phase(request_op& op) {
  if (phase_ == phase::initial) {
    static std::mt19937_64 generator{std::random_device{}()};
    phase_ = phase::choosing_priority;
    return start_reduction(op, generator(), MPI_BXOR);
  }
  if (op.error != MPI_SUCCESS) return op.error;

  // On an intercommunicator a reduction returns the remote group's value. Sending that value back
  // gives each group its own.
  const bool is_inter = op.comm->is_inter;
  if (is_inter && !std::exchange(is_second_reduction_, !is_second_reduction_)) {
    remote_group_vote_ = reduced_vote_;
    return start_reduction(op, reduced_vote_, MPI_BAND);
  }

  if (phase_ == phase::choosing_priority) {
    priority_ = is_inter ? reduced_vote_ ^ remote_group_vote_ : reduced_vote_;
    arbiter_candidates.push_back(this);
    phase_ = phase::voting;
  } else if (reduced_vote_ != 0 && (!is_inter || remote_group_vote_ != 0)) {
    DOZE_ASSERT(reserved_arbiter == this);
    op.next_step = step::done;
    return MPI_SUCCESS;
  }

  DOZE_ASSERT(std::ranges::count(arbiter_candidates, this) == 1);
  if (reserved_arbiter == nullptr || reserved_arbiter == this) {
    const collective_arbiter* highest =
        *std::ranges::max_element(arbiter_candidates, {}, &collective_arbiter::priority_);
    reserved_arbiter = highest == this ? this : nullptr;
  }
  return start_reduction(op, reserved_arbiter == this ? 1 : 0, MPI_BAND);
}

int collective_arbiter::start_reduction(request_op& op, std::uint64_t value, MPI_Op reduction_op) {
  local_vote_ = value;
  op.next_step = step::resume;
  return invoke_mpi([&] {
    return MPI_Iallreduce(&local_vote_, &reduced_vote_, 1, MPI_UINT64_T, reduction_op,
                          op.comm->handle, &op.request);
  });
}

void collective_arbiter::remove_candidate() const noexcept {
  std::erase(arbiter_candidates, this);
  if (reserved_arbiter == this) reserved_arbiter = nullptr;
}

}  // namespace doze::detail
