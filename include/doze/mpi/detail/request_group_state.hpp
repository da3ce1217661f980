// The compiled part of mpi::request_group.
#pragma once

#include <cstddef>
#include <memory>

#include <doze/mpi/detail/persistent_state.hpp>

namespace doze::mpi {

/// The result of one request of a group.
struct finished_request {
  std::size_t index = 0;  ///< The value that request_group::add() returned.
  mpi::status status;
};

}  // namespace doze::mpi

namespace doze::detail {

/// The requests of a group and their results. It outlives its last shared_ptr for as long as one
/// of the requests is active.
class request_group_state;

DOZE_API std::shared_ptr<request_group_state> make_request_group_state();
DOZE_API std::size_t add_member(request_group_state& group,
                                std::shared_ptr<persistent_state> request);
DOZE_API void start_members(request_group_state& group);
DOZE_API void start_member(request_group_state& group, std::size_t index);
DOZE_API void cancel_members(request_group_state& group);

// The start() functions of the waits. They require the engine's lock.

DOZE_API int poll_all_members(request_group_state& group, named_op& op) noexcept;
DOZE_API int poll_any_member(request_group_state& group, named_op& op, bool consume,
                             mpi::finished_request& result) noexcept;

}  // namespace doze::detail
