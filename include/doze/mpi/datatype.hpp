#pragma once

#include <mpi.h>

#include <complex>
#include <concepts>
#include <cstddef>
#include <type_traits>

namespace doze::mpi {

/// Maps a type to its MPI datatype. To add a type, specialize this with
/// `static MPI_Datatype get()`, which returns a committed datatype.
template <class T>
struct datatype_traits {};

template <class T>
concept has_datatype = std::is_trivially_copyable_v<T> && requires {
  { datatype_traits<std::remove_cv_t<T>>::get() } -> std::same_as<MPI_Datatype>;
};

/// Returns the MPI datatype of `T`, which must satisfy has_datatype.
template <class T>
MPI_Datatype datatype_of() {
  if constexpr (has_datatype<T>) {
    return datatype_traits<std::remove_cv_t<T>>::get();
  } else if constexpr (!std::is_trivially_copyable_v<T>) {
    static_assert(false,
                  "doze: the element type is not trivially copyable, so it has no MPI datatype; "
                  "use fixed-size members, or serialize the data into a range of bytes");
  } else {
    static_assert(false,
                  "doze: the element type has no MPI datatype; declare one with `template <> "
                  "struct doze::mpi::datatype_traits<T> : members<&T::first, &T::second> {};`");
  }
}

// This is a macro because Open MPI's handles are not constants.
#define DOZE_DATATYPE(type, handle)                       \
  template <>                                             \
  struct datatype_traits<type> {                          \
    static MPI_Datatype get() noexcept { return handle; } \
  }

DOZE_DATATYPE(bool, MPI_CXX_BOOL);
DOZE_DATATYPE(std::byte, MPI_BYTE);
DOZE_DATATYPE(char, MPI_CHAR);
DOZE_DATATYPE(signed char, MPI_SIGNED_CHAR);
DOZE_DATATYPE(unsigned char, MPI_UNSIGNED_CHAR);
DOZE_DATATYPE(wchar_t, MPI_WCHAR);
DOZE_DATATYPE(char8_t, MPI_UINT8_T);
DOZE_DATATYPE(char16_t, MPI_UINT16_T);
DOZE_DATATYPE(char32_t, MPI_UINT32_T);
DOZE_DATATYPE(short, MPI_SHORT);
DOZE_DATATYPE(unsigned short, MPI_UNSIGNED_SHORT);
DOZE_DATATYPE(int, MPI_INT);
DOZE_DATATYPE(unsigned, MPI_UNSIGNED);
DOZE_DATATYPE(long, MPI_LONG);
DOZE_DATATYPE(unsigned long, MPI_UNSIGNED_LONG);
DOZE_DATATYPE(long long, MPI_LONG_LONG);
DOZE_DATATYPE(unsigned long long, MPI_UNSIGNED_LONG_LONG);
DOZE_DATATYPE(float, MPI_FLOAT);
DOZE_DATATYPE(double, MPI_DOUBLE);
DOZE_DATATYPE(long double, MPI_LONG_DOUBLE);
DOZE_DATATYPE(std::complex<float>, MPI_CXX_FLOAT_COMPLEX);
DOZE_DATATYPE(std::complex<double>, MPI_CXX_DOUBLE_COMPLEX);
DOZE_DATATYPE(std::complex<long double>, MPI_CXX_LONG_DOUBLE_COMPLEX);

#undef DOZE_DATATYPE

template <class T>
  requires std::is_enum_v<T>
struct datatype_traits<T> : datatype_traits<std::underlying_type_t<T>> {};

}  // namespace doze::mpi
