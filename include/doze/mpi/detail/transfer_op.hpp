// The operation and the initiation of a single send or receive. This is the hot path.
#pragma once

#include <memory>
#include <tuple>

#include <doze/detail/handler_op.hpp>
#include <doze/mpi/detail/buffer_argument.hpp>
#include <doze/mpi/detail/communicator_state.hpp>

namespace doze::detail {

// The traits use the MPI_ names, not the PMPI_ names, so that profilers see the calls.

struct send_traits {
  static constexpr const char* function_name = "async_send";
  static constexpr const char* name = "send";
  static constexpr op_kind kind = op_kind::send;
  static constexpr auto start = DOZE_MPI_LARGE(MPI_Isend);
};

struct synchronous_send_traits {
  static constexpr const char* function_name = "async_send_synchronous";
  static constexpr const char* name = "synchronous send";
  static constexpr op_kind kind = op_kind::send;
  static constexpr auto start = DOZE_MPI_LARGE(MPI_Issend);
};

struct receive_traits {
  static constexpr const char* function_name = "async_receive";
  static constexpr const char* name = "receive";
  static constexpr op_kind kind = op_kind::receive;
  static constexpr auto start = DOZE_MPI_LARGE(MPI_Irecv);
};

template <class Traits>
class transfer_op : public named_op {
 public:
  transfer_op() noexcept {
    name = Traits::name;
    kind = Traits::kind;
  }

  [[nodiscard]] const char* get_function_name() const noexcept final {
    return Traits::function_name;
  }

  int start(const buffer_view& buffer) final {
    return Traits::start(buffer.data, buffer.size(), buffer.datatype, peer, tag, comm->handle,
                         &request);
  }

  [[nodiscard]] auto take_results() const noexcept {
    if constexpr (Traits::kind == op_kind::receive) {
      return std::tuple{get_error(), status};
    } else {
      return std::tuple{get_error()};
    }
  }

 protected:
  ~transfer_op() = default;
};

/// `Argument` is buffer_view or owned_buffer. `IsPinned` is true for an rvalue that may be a view:
/// its elements may not outlive the handler, so the send cannot be abandoned.
template <class Traits, class Argument = buffer_view, bool IsPinned = false>
class initiate_transfer {
 public:
  using executor_type = asio::any_io_executor;

  // NOLINTNEXTLINE(modernize-pass-by-value): callers always pass an lvalue.
  initiate_transfer(const communicator_state_ptr& state, Argument buffer, int peer, int tag)
      : state_(state), buffer_(std::move(buffer)), peer_(peer), tag_(tag) {}

  [[nodiscard]] const executor_type& get_executor() const noexcept { return state_->io.executor; }

  template <class Handler>
  void operator()(Handler&& handler) && {
    const communicator_state& state = *state_;
    named_op& op = make_operation<transfer_op<Traits>>(state.io, std::forward<Handler>(handler));
    op.source = state.source;
    op.comm = {std::move(state_), state.comm.get()};
    if constexpr (std::is_same_v<Argument, owned_buffer>)
      op.buffer_owner = std::move(buffer_.owner);
    op.peer = peer_;
    op.tag = tag_;
    op.is_pinned = IsPinned;
    initiate_transfer_op(op, buffer_);
  }

  template <class Handler>
  void operator()(Handler&& handler) const& {
    initiate_transfer{*this}(std::forward<Handler>(handler));
  }

 private:
  communicator_state_ptr state_;
  Argument buffer_;
  int peer_;
  int tag_;
};

}  // namespace doze::detail
