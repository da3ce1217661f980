#pragma once

#include <mpi.h>

#include <type_traits>

namespace doze::mpi {

/// A message tag. It is a distinct type, so that a tag and a rank cannot be swapped by mistake.
class tag {
 public:
  constexpr tag() = default;
  constexpr explicit tag(int value) noexcept : value_(value) {}

  [[nodiscard]] constexpr int value() const noexcept { return value_; }

  friend constexpr bool operator==(tag, tag) = default;

 private:
  int value_ = 0;
};

inline constexpr tag any_tag{MPI_ANY_TAG};
inline constexpr int any_source = MPI_ANY_SOURCE;
/// A rank with which every transfer succeeds immediately and moves no data.
inline constexpr int proc_null = MPI_PROC_NULL;

}  // namespace doze::mpi

namespace doze::detail {

/// The type of a tag parameter. It accepts an mpi::tag, and diagnoses an integer or an enumerator.
struct tag_argument {
  // NOLINTBEGIN(*-explicit-*): arguments convert implicitly.
  constexpr tag_argument(mpi::tag tag = {}) noexcept : value(tag.value()) {}

  template <class Integer>
    requires std::is_integral_v<Integer> || std::is_enum_v<Integer>
  constexpr tag_argument(Integer /*tag*/) noexcept : value(0) {
    static_assert(false, "doze: a tag is not a plain integer; write mpi::tag{7} or mpi::any_tag");
  }
  // NOLINTEND(*-explicit-*)

  int value;
};

}  // namespace doze::detail
