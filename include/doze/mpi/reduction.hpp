// The operator of a reduction: an MPI_Op, or a stateless function object.
#pragma once

#include <mpi.h>

#include <functional>
#include <type_traits>

#include <doze/mpi/buffer.hpp>

namespace doze::mpi {

/// Marks a function as commutative, which lets MPI choose faster algorithms.
template <class Function>
struct commutative : Function {
  commutative() = default;
  explicit commutative(Function /*function*/) {}
};

}  // namespace doze::mpi

namespace doze::detail {

template <class Function>
inline constexpr bool is_commutative = false;
template <class Function>
inline constexpr bool is_commutative<mpi::commutative<Function>> = true;

/// An MPI_User_function.
template <class T, class Function>
void apply_reduction(void* input, void* in_out, int* count,  // NOLINT(*-non-const-parameter)
                     MPI_Datatype* /*datatype*/) noexcept {
  const auto* operands = static_cast<const T*>(input);
  auto* results = static_cast<T*>(in_out);
  // MPI's temporary buffers need not include a struct's padding or its unmapped members.
  for (int i = 0; i < *count; ++i) {
    T left{};
    T right{};
    copy_mapped_data(operands[i], left);
    copy_mapped_data(results[i], right);
    copy_mapped_data<T>(Function{}(left, right), results[i]);
  }
}

/// The types for which MPI defines MPI_SUM and MPI_PROD.
template <class T>
concept mpi_arithmetic = std::is_arithmetic_v<T> && sizeof(T) > 1;

/// Returns the MPI_Op for `reduction_op`. Requires the engine's lock.
template <class Send, class Receive, class Op>
MPI_Op get_native_op(Op reduction_op) {
  if constexpr (std::is_same_v<Op, MPI_Op>) {
    return reduction_op;
  } else if constexpr (!mpi::send_buffer<Receive>) {
    return MPI_OP_NULL;  // make_receive_argument() has diagnosed this.
  } else {
    using element = std::remove_cv_t<buffer_element_t<Receive>>;
    if constexpr (mpi::send_buffer<Send>) {
      static_assert(std::is_same_v<std::remove_cv_t<buffer_element_t<Send>>, element>,
                    "doze: with a function object, both buffers must have the same element type, "
                    "even on ranks that do not use the receive buffer");
    }
    if constexpr (mpi_arithmetic<element> && std::is_same_v<Op, std::plus<>>) {
      return MPI_SUM;
    } else if constexpr (mpi_arithmetic<element> && std::is_same_v<Op, std::multiplies<>>) {
      return MPI_PROD;
    } else if constexpr (!std::is_empty_v<Op>) {
      static_assert(false,
                    "doze: MPI passes no state to a reduction; use a lambda and capture nothing");
    } else if constexpr (std::is_void_v<element>) {
      static_assert(false,
                    "doze: a reduction of mpi::buffer(...) needs an MPI_Op, such as MPI_SUM");
    } else {
      static MPI_Op user_op = MPI_OP_NULL;
      if (user_op == MPI_OP_NULL) {
        MPI_Op_create(apply_reduction<element, Op>, is_commutative<Op>, &user_op);
      }
      return user_op;
    }
  }
}

}  // namespace doze::detail
