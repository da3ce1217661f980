// Converts the buffer arguments of the public API to the form that an operation stores, and
// diagnoses invalid buffer types at compile time.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <doze/detail/operation.hpp>
#include <doze/mpi/buffer.hpp>
#include <doze/mpi/layout.hpp>

namespace doze::detail {

/// A buffer view that shares ownership of its elements. `owner` is null for a borrowed buffer.
struct owned_buffer : buffer_view {
  // NOLINTNEXTLINE(*-explicit-*): a borrowed buffer converts implicitly.
  owned_buffer(const buffer_view& view, std::shared_ptr<const void> storage = {}) noexcept
      : buffer_view(view), owner(std::move(storage)) {}

  std::shared_ptr<const void> owner;
};

template <class T>
concept in_place_marker = std::is_same_v<std::remove_cvref_t<T>, mpi::in_place_t>;

/// Fails to compile, with a message that says why `Buffer` is not a valid buffer. The public
/// functions use this instead of constraints, whose diagnostics cannot suggest a remedy.
template <class Buffer>
buffer_view reject_buffer() {
  using object = std::remove_cvref_t<Buffer>;
  if constexpr (mpi::send_buffer<Buffer>) {
    if constexpr (std::is_const_v<buffer_element_t<Buffer>>) {
      static_assert(false, "doze: the receive buffer is const; pass a writable object or range");
    } else {
      static_assert(false,
                    "doze: the receive buffer is a temporary, so the received data would be lost; "
                    "pass a variable that outlives the operation, or a std::span of one");
    }
  } else if constexpr (in_place_marker<Buffer>) {
    static_assert(false, "doze: mpi::in_place is not valid for this parameter; pass a buffer");
  } else if constexpr (std::is_pointer_v<object>) {
    static_assert(false,
                  "doze: a pointer has no element count; pass std::span{pointer, count} or "
                  "mpi::buffer(pointer, count, datatype)");
  } else if constexpr (initializer_list_type<object>) {
    static_assert(false,
                  "doze: a temporary std::initializer_list does not own its elements; pass a "
                  "std::array or a std::vector");
  } else if constexpr (std::ranges::contiguous_range<Buffer> && std::ranges::sized_range<Buffer>) {
    mpi::datatype_of<std::ranges::range_value_t<Buffer>>();
  } else if constexpr (std::ranges::range<Buffer>) {
    static_assert(false,
                  "doze: the range is not contiguous; copy its elements to a std::vector first");
  } else {
    mpi::datatype_of<object>();
  }
  return {};
}

/// Returns a buffer_view of a borrowed buffer. Moves any other buffer to storage that can outlive
/// the completion handler, and returns an owned_buffer.
template <class Buffer>
auto make_send_argument(Buffer&& buffer) {
  if constexpr (!mpi::send_buffer<Buffer>) {
    return reject_buffer<Buffer>();
  } else if constexpr (borrowed_buffer<Buffer>) {
    return make_buffer_view(buffer);
  } else {
    using object = std::remove_cv_t<Buffer>;
    auto storage =
        std::allocate_shared<object>(pool_allocator<object>{}, std::forward<Buffer>(buffer));
    const buffer_view view = make_buffer_view(*storage);
    return owned_buffer{view, std::move(storage)};
  }
}

/// Returns a buffer_view. The value category of `buffer` determines whether it is borrowed.
template <class Buffer>
buffer_view make_receive_argument(Buffer&& buffer) {
  if constexpr (mpi::receive_buffer<Buffer>) {
    return make_buffer_view(buffer);
  } else {
    return reject_buffer<Buffer>();
  }
}

inline buffer_view make_in_place_view() noexcept { return {MPI_IN_PLACE, 0, MPI_BYTE, 1}; }

inline bool is_in_place(const buffer_view& buffer) noexcept { return buffer.data == MPI_IN_PLACE; }

/// As make_send_argument, for a parameter that also accepts mpi::in_place.
template <class Buffer>
auto make_send_or_in_place(Buffer&& buffer) {
  if constexpr (in_place_marker<Buffer>) {
    return make_in_place_view();
  } else {
    return make_send_argument(std::forward<Buffer>(buffer));
  }
}

/// As make_receive_argument, for a parameter that also accepts mpi::in_place.
template <class Buffer>
buffer_view make_receive_or_in_place(Buffer&& buffer) {
  if constexpr (in_place_marker<Buffer>) {
    return make_in_place_view();
  } else {
    return make_receive_argument(std::forward<Buffer>(buffer));
  }
}

}  // namespace doze::detail
