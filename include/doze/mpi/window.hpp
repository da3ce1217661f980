#pragma once

#include <complex>
#include <memory>
#include <span>
#include <type_traits>

#include <doze/mpi/communicator.hpp>
#include <doze/mpi/detail/resource_handle.hpp>
#include <doze/mpi/detail/window_state.hpp>

namespace doze::mpi {

/// A copyable handle to memory that other ranks read and write with passive-target accesses.
///
/// The window is in a shared access epoch to all ranks for its whole lifetime. A target needs a
/// progress_guard. Offsets are in elements. `T` must satisfy has_datatype.
///
/// Lifetimes: a borrowed buffer must remain valid until the handler runs.
/// Cancellation: ignored.
/// Thread safety: as for communicator.
/// Errors: an access outside the target's memory gives error::out_of_window, and an operation after
/// async_free gives error::closed. An operation on a default-constructed handle throws
/// system_error.
template <class T>
class window {
 public:
  /// Constructs a handle that refers to no window.
  window() = default;

  /// Creates a window, collectively, in which this rank has `count` value-initialized elements.
  ///
  /// Signature: `void(error_code, window)`.
  /// Errors: MPI_ERR_SIZE on every rank if the size on any rank exceeds its host's memory.
  template <class Token = default_token>
  static auto async_allocate(const communicator& comm, std::size_t count, Token&& token = {}) {
    return detail::async_blocking_call<window>(
        get_communicator_state(comm), __func__, "allocate window",
        [parent = get_communicator_state(comm), count, element = describe_element()](
            detail::named_op& op, window& result) {
          if (const int code = result.state_.create_state(*parent)) return code;
          return result.state_->open(op, result.state_.get_native_communicator(), count, element);
        },
        std::forward<Token>(token));
  }

  /// Frees the window, collectively, after the accesses that were initiated earlier. MPI_Finalize
  /// frees the windows that are still open.
  ///
  /// Signature: `void(error_code)`.
  template <class Token = default_token>
  auto async_free(Token&& token = {}) const {
    return state_.async_close(__func__, "free window", std::forward<Token>(token));
  }

  /// Synchronizes this rank's memory with the accesses that have been flushed to it, and returns
  /// it. Call this again after writing to the memory, to make the writes visible to other ranks.
  [[nodiscard]] std::span<T> local() const {
    if (!state_ || state_->get_local_count() == 0) return {};
    detail::invoke_locked("window::local", [this] { return MPI_Win_sync(native_handle()); });
    return {static_cast<T*>(state_->get_local_data()), state_->get_local_count()};
  }

  [[nodiscard]] MPI_Win native_handle() const noexcept {
    return state_ ? state_->native_handle() : MPI_WIN_NULL;
  }

  /// Writes `buffer` at `offset` of `target`, and completes when the buffer can be reused. The data
  /// is visible at the target after async_flush.
  ///
  /// Signature: `void(error_code)`.
  template <class Buffer, class Token = default_token>
  auto async_put(Buffer&& buffer, int target, std::size_t offset, Token&& token = {}) const {
    return async_access<Buffer>({__func__, "put", detail::op_kind::one_sided, target},
                                detail::make_send_argument(std::forward<Buffer>(buffer)), offset,
                                std::forward<Token>(token),
                                [](state_type& state, detail::named_op& op,
                                   const detail::buffer_view& origin, MPI_Aint displacement) {
                                  return DOZE_MPI_LARGE(MPI_Rput)(
                                      origin.data, origin.size(), origin.datatype, op.peer,
                                      displacement, origin.size(), origin.datatype,
                                      state.native_handle(), &op.request);
                                });
  }

  /// Reads from `offset` of `target`, and completes when `buffer` contains the data.
  ///
  /// Signature: `void(error_code)`.
  template <class Buffer, class Token = default_token>
  auto async_get(Buffer&& buffer, int target, std::size_t offset, Token&& token = {}) const {
    return async_access<Buffer>({__func__, "get", detail::op_kind::one_sided, target},
                                detail::make_receive_argument(std::forward<Buffer>(buffer)), offset,
                                std::forward<Token>(token),
                                [](state_type& state, detail::named_op& op,
                                   const detail::buffer_view& origin, MPI_Aint displacement) {
                                  return DOZE_MPI_LARGE(MPI_Rget)(
                                      origin.data, origin.size(), origin.datatype, op.peer,
                                      displacement, origin.size(), origin.datatype,
                                      state.native_handle(), &op.request);
                                });
  }

  /// As async_put, but combines each element atomically with the built-in `reduction_op`.
  ///
  /// Errors: MPI_ERR_OP if `reduction_op` is not defined for a numeric `T`.
  template <class Buffer, class Token = default_token>
  auto async_accumulate(Buffer&& buffer, int target, std::size_t offset, MPI_Op reduction_op,
                        Token&& token = {}) const {
    return async_access<Buffer>(
        {__func__, "accumulate", detail::op_kind::one_sided, target},
        detail::make_send_argument(std::forward<Buffer>(buffer)), offset,
        std::forward<Token>(token),
        [reduction_op](state_type& state, detail::named_op& op, const detail::buffer_view& origin,
                       MPI_Aint displacement) {
          if (const int error = state.validate_reduction(op, reduction_op)) return error;
          return DOZE_MPI_LARGE(MPI_Raccumulate)(
              origin.data, origin.size(), origin.datatype, op.peer, displacement, origin.size(),
              origin.datatype, reduction_op, state.native_handle(), &op.request);
        });
  }

  /// Combines `operand` atomically with one element, and completes with its previous value.
  ///
  /// Signature: `void(error_code, T)`.
  /// Errors: MPI_ERR_OP if `reduction_op` is not defined for a numeric `T`.
  template <class Token = default_token>
  auto async_fetch_and_op(T operand, int target, std::size_t offset, MPI_Op reduction_op,
                          Token&& token = {}) const {
    return state_.template async_invoke<T>(
        {__func__, "fetch and op", detail::op_kind::one_sided, target},
        [operand, offset, reduction_op](state_type& state, detail::named_op& op, T& previous) {
          if (const int error = state.validate_access(op, offset, 1)) return error;
          if (const int error = state.validate_reduction(op, reduction_op)) return error;
          MPI_Datatype datatype = state.get_datatype();
          return MPI_Rget_accumulate(&operand, 1, datatype, &previous, 1, datatype, op.peer,
                                     static_cast<MPI_Aint>(offset), 1, datatype, reduction_op,
                                     state.native_handle(), &op.request);
        },
        std::forward<Token>(token));
  }

  /// Completes when this rank's earlier accesses have taken effect at `target`. MPI_Win_flush
  /// blocks, so doze calls it only after a read has shown that the target is making progress.
  ///
  /// Signature: `void(error_code)`.
  template <class Token = default_token>
  auto async_flush(int target, Token&& token = {}) const {
    return state_.template async_invoke<>(
        {__func__, "flush", detail::op_kind::one_sided, target},
        [scratch = T{}, is_started = false](state_type& state, detail::named_op& op) mutable {
          return std::exchange(is_started, true) ? state.finish_flush(op)
                                                 : state.start_flush(op, &scratch);
        },
        std::forward<Token>(token));
  }

 private:
  using state_type = detail::window_state;

  static detail::window_element describe_element() {
    constexpr bool is_numeric = std::is_scalar_v<T> || requires {
      requires std::is_same_v<T, std::complex<typename T::value_type>>;
    };
    return {datatype_of<T>(), sizeof(T), is_numeric, [](void* elements, std::size_t count) {
              std::uninitialized_value_construct_n(static_cast<T*>(elements), count);
            }};
  }

  /// `start` has the signature `int(state_type&, named_op&, const buffer_view&, MPI_Aint)`.
  template <class Buffer, class Argument, class Token, class Start>
  auto async_access(const detail::operation_info& info, Argument buffer, std::size_t offset,
                    Token&& token, Start start) const {
    if constexpr (send_buffer<Buffer>) {
      static_assert(std::is_same_v<std::remove_cv_t<detail::buffer_element_t<Buffer>>, T>,
                    "doze: the buffer's element type must be the window's; convert the data to T");
    }
    return state_.template async_invoke<>(
        info,
        [buffer = std::move(buffer), offset, start](state_type& state, detail::named_op& op) {
          if (const int error = detail::validate_buffer(op, buffer)) return error;
          const auto count = static_cast<std::size_t>(buffer.count);
          if (const int error = state.validate_access(op, offset, count)) return error;
          return start(state, op, buffer, static_cast<MPI_Aint>(offset));
        },
        std::forward<Token>(token));
  }

  detail::resource_handle<state_type> state_;
};

}  // namespace doze::mpi
