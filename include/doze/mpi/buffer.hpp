// The buffers that operations send from and receive into.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>  // Provides the range concepts without the compile time of <ranges>.
#include <type_traits>
#include <utility>

#include <doze/mpi/datatype.hpp>

namespace doze::mpi {

/// A pointer, a count and a datatype, all borrowed. Create one with mpi::buffer().
template <class Void>
struct raw_buffer {
  Void* data;
  std::int64_t count;
  MPI_Datatype datatype;
};

inline raw_buffer<void> buffer(void* data, std::integral auto count, MPI_Datatype datatype) {
  return {data, static_cast<std::int64_t>(count), datatype};
}

inline raw_buffer<const void> buffer(const void* data, std::integral auto count,
                                     MPI_Datatype datatype) {
  return {data, static_cast<std::int64_t>(count), datatype};
}

}  // namespace doze::mpi

namespace doze::detail {

template <class T>
concept raw_buffer_type = std::is_same_v<std::remove_cvref_t<T>, mpi::raw_buffer<void>> ||
                          std::is_same_v<std::remove_cvref_t<T>, mpi::raw_buffer<const void>>;

template <class T>
concept single_object = mpi::has_datatype<std::remove_reference_t<T>>;

template <class T>
concept contiguous_buffer = std::ranges::contiguous_range<T> && std::ranges::sized_range<T> &&
                            mpi::has_datatype<std::ranges::range_value_t<T>>;

/// Whether the elements outlive the argument.
template <class T>
concept borrowed_buffer =
    raw_buffer_type<T> || std::is_lvalue_reference_v<T> || std::ranges::borrowed_range<T>;

/// Whether the type is known to own its elements, because it propagates const to them. Any other
/// range may be a view that does not enable std::ranges::borrowed_range, such as boost::span.
template <class T>
concept owning_buffer =
    single_object<T> ||
    !std::is_same_v<decltype(std::ranges::data(std::declval<std::remove_cvref_t<T>&>())),
                    decltype(std::ranges::data(std::declval<const std::remove_cvref_t<T>&>()))>;

template <class T>
concept initializer_list_type =
    std::is_same_v<std::remove_cv_t<T>, std::initializer_list<std::ranges::range_value_t<T>>>;

#if MPI_VERSION >= 4
using count_type = MPI_Count;
#define DOZE_MPI_LARGE(call) call##_c
#else
using count_type = int;
#define DOZE_MPI_LARGE(call) call
#endif

/// A type-erased reference to a buffer.
struct buffer_view {
  /// Returns the element count. Valid after check_buffer() has succeeded.
  [[nodiscard]] count_type size() const noexcept { return static_cast<count_type>(count); }

  void* data;
  std::int64_t count;
  MPI_Datatype datatype;
  std::size_t element_size;  // In bytes. Zero for a raw_buffer, whose size MPI must supply.
};

template <class T>
auto* get_buffer_data(T& buffer) {
  if constexpr (raw_buffer_type<T>) {
    return buffer.data;
  } else if constexpr (single_object<T>) {
    return std::addressof(buffer);
  } else {
    return std::ranges::data(buffer);
  }
}

template <class T>
using buffer_element_t = std::remove_pointer_t<decltype(get_buffer_data(std::declval<T&>()))>;

template <class T>
buffer_view make_buffer_view(T& buffer) {
  void* data = const_cast<std::remove_cv_t<buffer_element_t<T>>*>(get_buffer_data(buffer));
  if constexpr (raw_buffer_type<T>) {
    return {data, buffer.count, buffer.datatype, 0};
  } else if constexpr (single_object<T>) {
    return {data, 1, mpi::datatype_of<T>(), sizeof(T)};
  } else {
    return {data, std::ranges::ssize(buffer), mpi::datatype_of<buffer_element_t<T>>(),
            sizeof(buffer_element_t<T>)};
  }
}

/// Copies only the bytes that are in the type map of the object's datatype.
template <class T>
void copy_mapped_data(const T& source, T& destination) {
  if constexpr (requires { mpi::datatype_traits<T>::copy(source, destination); }) {
    mpi::datatype_traits<T>::copy(source, destination);
  } else if constexpr (single_object<T>) {
    destination = source;
  } else {
    for (std::size_t i = 0; i < std::size(source); ++i) copy_mapped_data(source[i], destination[i]);
  }
}

}  // namespace doze::detail

namespace doze::mpi {

/// One object, a contiguous range or a raw_buffer. An lvalue or a view is borrowed until the
/// handler runs; any other rvalue is owned by the operation.
template <class T>
concept send_buffer = detail::raw_buffer_type<T> || detail::single_object<T> ||
                      (detail::contiguous_buffer<T> && !detail::initializer_list_type<T>);

/// A writable send_buffer that is borrowed, because data received into a temporary would be lost.
template <class T>
concept receive_buffer =
    send_buffer<T> && detail::borrowed_buffer<T> && !std::is_const_v<detail::buffer_element_t<T>>;

}  // namespace doze::mpi
