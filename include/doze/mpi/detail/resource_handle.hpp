#pragma once

#include <memory>
#include <utility>

#include <doze/mpi/detail/call_op.hpp>
#include <doze/mpi/detail/collective_resource.hpp>

namespace doze::detail {

/// The shared ownership of a window or file. `State` derives from collective_resource, and has
/// `type_name` and `int close()`.
template <class State>
class resource_handle {
 public:
  /// Creates the state with a duplicate of `parent`, which separates the resource's collectives
  /// from the application's. Requires the engine's lock, and blocks until every member calls it.
  int create_state(const communicator_state& parent) {
    MPI_Comm duplicate = MPI_COMM_NULL;
    if (const int code = MPI_Comm_dup(parent.comm->handle, &duplicate)) return code;
    if (duplicate == MPI_COMM_NULL) return MPI_ERR_COMM;
    shared_ = std::make_shared<shared_state>(parent, get_comm_info_locked(duplicate));
    return MPI_SUCCESS;
  }

  explicit operator bool() const noexcept { return shared_ != nullptr; }
  State* operator->() const noexcept { return &shared_->resource; }

  [[nodiscard]] MPI_Comm get_native_communicator() const noexcept {
    return shared_->communicator.comm->handle;
  }

  /// Initiates `call`, whose signature is `int(State&, named_op&, Result&...)`. The operation
  /// keeps the state alive. Throws system_error if the handle has no state.
  template <class... Result, class Call, class Token>
  auto async_invoke(const operation_info& info, Call call, Token&& token) const {
    if (!shared_) throw_empty_handle(info.function_name, State::type_name);
    return async_call<Result...>(
        make_unowned_ptr(shared_->communicator), info,
        [shared = shared_, call = std::move(call)](named_op& op, Result&... value) mutable {
          return call(shared->resource, op, value...);
        },
        std::forward<Token>(token));
  }

  /// Closes the resource after the operations that were initiated earlier have completed.
  template <class Token>
  auto async_close(const char* function_name, const char* name, Token&& token) const {
    return async_invoke<>(
        {function_name, name, op_kind::collective},
        [arbiter = collective_arbiter{}](State& resource, named_op& op) mutable {
          const int code = resource.prepare_close(op, arbiter);
          return code != MPI_SUCCESS || op.next_step != step::done ? code : resource.close();
        },
        std::forward<Token>(token));
  }

 private:
  struct shared_state {
    shared_state(const communicator_state& parent, std::shared_ptr<const comm_info> duplicate)
        : communicator(parent, std::move(duplicate)) {}

    communicator_state communicator;
    State resource;
  };

  std::shared_ptr<shared_state> shared_;
};

}  // namespace doze::detail
