#include <doze/mpi/detail/request_group_state.hpp>

#include <boost/circular_buffer.hpp>
#include <deque>
#include <optional>
#include <stdexcept>

#include <doze/mpi/detail/unowned_ptr.hpp>

#include "mpi/ops/error_messages.hpp"
#include "mpi/progress/engine.hpp"
#include "os/assert.hpp"

namespace doze::detail {

/// Each member contains the storage of its operation, so starting it allocates nothing and its
/// completion runs no handler. Only the group's own thread adds members. The engine's lock guards
/// everything else.
class request_group_state {
 public:
  static constexpr const char* start_function_name = "request_group::start";

  struct member_result {
    /// Makes this the result of the wait `op`, and returns the value for its start() to return.
    int report_to(request_op& op) const noexcept {
      op.is_cancelled = is_cancelled;
      return error && !is_cancelled ? set_error(op, error) : MPI_SUCCESS;
    }

    mpi::finished_request request;
    error_code error;
    bool is_cancelled;
  };

  class member_operation final : public named_op {
   public:
    member_operation(request_group_state& group, persistent_state& state,
                     std::size_t member_index) noexcept
        : group_(group), state_(state), member_index_(member_index) {
      state.info.apply_to(*this);
      source = state.source;
      comm = make_unowned_ptr(*state.comm);
    }

    [[nodiscard]] const char* get_function_name() const noexcept override {
      return start_function_name;
    }

    int start(const buffer_view& /*buffer*/) override {
      error = get_error_class(state_.advance(*this));
      if (next_step != step::done) return MPI_SUCCESS;
      DOZE_ASSERT(group_.active_count > 0 && !group_.results.full());
      group_.results.push_back({{member_index_, status}, get_error(), is_cancelled});
      // The group must not be destroyed under the engine's lock. If it has no owner, its last
      // operation therefore completes normally, and complete() destroys the group.
      if (--group_.active_count != 0 || group_.has_owner) next_step = step::detach;
      return MPI_SUCCESS;
    }

    void complete() override { destroy(); }
    void destroy() noexcept override {
      DOZE_ASSERT(!group_.has_owner && group_.active_count == 0);
      delete &group_;
    }

   private:
    request_group_state& group_;
    persistent_state& state_;
    std::size_t member_index_;
  };

  struct member {
    std::shared_ptr<persistent_state> state;
    std::optional<member_operation> op;
  };

  void start_member(std::size_t index) {
    DOZE_ASSERT(inside_doze && index < members.size());
    member& selected = members[index];
    engine& instance = engine::get();
    instance.table.reserve();
    reserve_results();
    if (const int code = instance.check_thread_access()) {
      results.push_back({{index, {}}, prefix_error(mpi::error{code}, start_function_name), false});
    } else if (selected.state->active_op != nullptr) {
      const error_code error = format_error(mpi::error::already_started, start_function_name,
                                            "the request at index {} is already active", index);
      results.push_back({{index, {}}, error, false});
    } else {
      ++active_count;
      instance.initiate(selected.op.emplace(*this, *selected.state, index));
    }
  }

  std::deque<member> members;
  boost::circular_buffer<member_result> results;  // Oldest first.
  std::size_t active_count = 0;
  bool has_owner = true;

 private:
  /// Reserves space for the results of the active members and of one more, so that recording a
  /// result cannot fail.
  void reserve_results() {
    const std::size_t required = results.size() + active_count + 1;
    if (required > results.capacity()) results.set_capacity(2 * required);
  }
};

std::shared_ptr<request_group_state> make_request_group_state() {
  const auto release_group = [](request_group_state* group) {
    {
      const engine::access lock;
      group->has_owner = false;
      if (group->active_count != 0) return;
    }
    delete group;
  };
  return {new request_group_state, release_group};
}

std::size_t add_member(request_group_state& group, std::shared_ptr<persistent_state> request) {
  if (!request) throw std::invalid_argument("request_group::add: request has been moved from");
  group.members.emplace_back().state = std::move(request);
  return group.members.size() - 1;
}

void start_members(request_group_state& group) {
  const engine::access lock;
  for (std::size_t index = 0; index < group.members.size(); ++index) group.start_member(index);
}

void start_member(request_group_state& group, std::size_t index) {
  if (index >= group.members.size()) {
    throw std::out_of_range(std::format("{}: index {} is outside the group (size {})",
                                        request_group_state::start_function_name, index,
                                        group.members.size()));
  }
  const engine::access lock;
  group.start_member(index);
}

void cancel_members(request_group_state& group) {
  const engine::access lock;
  engine& instance = engine::start();
  for (const auto& member : group.members) {
    if (request_op* op = member.state->active_op) instance.cancel(*op, cancellation::partial);
  }
}

int poll_all_members(request_group_state& group, named_op& op) noexcept {
  if (group.active_count != 0) {
    op.next_step = step::retry;
    return MPI_SUCCESS;
  }
  op.next_step = step::done;
  int code = MPI_SUCCESS;
  for (const auto& result : group.results) {
    if (!result.error) continue;
    code = result.report_to(op);
    break;
  }
  group.results.clear();
  return code;
}

int poll_any_member(request_group_state& group, named_op& op, bool consume,
                    mpi::finished_request& result) noexcept {
  if (group.results.empty()) {
    op.next_step = step::retry;
    return group.active_count == 0 ? std::to_underlying(mpi::error::nothing_started) : MPI_SUCCESS;
  }
  op.next_step = step::done;
  result = group.results.front().request;
  const int code = group.results.front().report_to(op);
  if (consume) group.results.pop_front();
  return code;
}

}  // namespace doze::detail
