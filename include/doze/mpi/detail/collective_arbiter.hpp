// Orders blocking collectives, so that all members enter the same one next.
#pragma once

#include <cstdint>

#include <doze/mpi/detail/request_op.hpp>

namespace doze::detail {

/// Determines when it is safe to enter a collective that MPI offers only in blocking form.
///
/// A barrier is not sufficient: two ranks could complete two barriers in opposite orders, and then
/// block in different calls. The members therefore first reduce a common random priority, which
/// also proves that all have arrived. They then vote until every member has reserved its process
/// for this call. A process reserves itself only for its candidate with the highest priority, so
/// the candidate with the globally highest priority always wins.
class DOZE_API collective_arbiter {
 public:
  /// Call this from start(). Make the blocking call when it returns MPI_SUCCESS with
  /// `op.next_step == step::done`. The object must not move after the first call.
  int advance(request_op& op);

 private:
  enum class phase : unsigned char { initial, choosing_priority, voting };

  int advance_phase(request_op& op);
  int start_reduction(request_op& op, std::uint64_t value, MPI_Op reduction_op);
  void remove_candidate() const noexcept;

  std::uint64_t local_vote_ = 0;
  std::uint64_t reduced_vote_ = 0;
  std::uint64_t remote_group_vote_ = 0;  // Only on an intercommunicator.
  std::uint64_t priority_ = 0;
  phase phase_ = phase::initial;
  bool is_second_reduction_ = false;  // Only on an intercommunicator.
};

}  // namespace doze::detail
