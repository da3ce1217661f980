// Adapts a function object that calls MPI to an Asio operation.
#pragma once

#include <memory>
#include <tuple>
#include <type_traits>

#include <doze/detail/handler_op.hpp>
#include <doze/mpi/detail/collective_arbiter.hpp>
#include <doze/mpi/detail/communicator_state.hpp>
#include <doze/mpi/detail/operation_info.hpp>

namespace doze::detail {

/// `Call` has the signature `int(named_op&, Result&...)` and implements start(). It is stored in
/// the operation, so MPI may keep pointers to its members.
template <class Call, class... Result>
class call_op : public named_op {
 public:
  call_op(const char* function_name, Call&& call)
      : function_name_(function_name), call_(std::move(call)) {}

  [[nodiscard]] const char* get_function_name() const noexcept final { return function_name_; }

  int start(const buffer_view& /*buffer*/) final {
    return std::apply([this](Result&... value) { return call_(*this, value...); }, values_);
  }

  [[nodiscard]] auto take_results() {
    if constexpr (std::is_same_v<std::tuple<Result...>, std::tuple<mpi::status>>) {
      return std::tuple{get_error(), status};
    } else {
      return std::tuple_cat(std::tuple{get_error()}, std::move(values_));
    }
  }

 protected:
  ~call_op() = default;

 private:
  const char* function_name_;
  Call call_;
  [[no_unique_address]] std::tuple<Result...> values_;
};

template <class... Result>
class initiate_call {
 public:
  using executor_type = asio::any_io_executor;

  initiate_call(communicator_state_ptr state, const operation_info& info)
      : state_(std::move(state)), info_(info) {}

  [[nodiscard]] const executor_type& get_executor() const noexcept { return state_->io.executor; }

  template <class Handler, class Call>
  void operator()(Handler&& handler, Call call) && {
    const communicator_state& state = *state_;
    named_op& op = make_operation<call_op<Call, Result...>>(
        state.io, std::forward<Handler>(handler), info_.function_name, std::move(call));
    op.source = state.source;
    op.comm = {std::move(state_), state.comm.get()};
    info_.apply_to(op);
    initiate_op(op);
  }

  template <class Handler, class Call>
  void operator()(Handler&& handler, Call call) const& {
    initiate_call{*this}(std::forward<Handler>(handler), std::move(call));
  }

 private:
  communicator_state_ptr state_;
  operation_info info_;
};

/// Completes with `(error_code, Result...)`. An mpi::status result is taken from `op.status`.
template <class... Result, class Call, class Token>
auto async_call(communicator_state_ptr state, const operation_info& info, Call call,
                Token&& token) {
  return asio::async_initiate<Token, void(error_code, Result...)>(
      initiate_call<Result...>{std::move(state), info}, token, std::move(call));
}

/// As async_call, for a blocking collective. `call` runs once every member is about to run it.
template <class... Result, class Call, class Token>
auto async_blocking_call(communicator_state_ptr state, const char* function_name, const char* name,
                         Call call, Token&& token) {
  return async_call<Result...>(
      std::move(state), {function_name, name, op_kind::collective},
      [call = std::move(call), arbiter = collective_arbiter{}](named_op& op,
                                                               Result&... value) mutable {
        const int code = arbiter.advance(op);
        return code != MPI_SUCCESS || op.next_step != step::done ? code : call(op, value...);
      },
      std::forward<Token>(token));
}

/// The completion handler of an operation whose result is recorded elsewhere or not needed.
struct ignore_result {
  void operator()(error_code /*error*/) const noexcept {}
};

}  // namespace doze::detail
