#pragma once

#include <array>
#include <span>
#include <type_traits>

#include <doze/detail/config.hpp>
#include <doze/mpi/buffer.hpp>

namespace doze::detail {

/// Creates and commits the datatype of a struct of `size` bytes at `object`, whose mapped members
/// are `fields`. MPI_Finalize frees it. Throws system_error.
DOZE_API MPI_Datatype create_struct_datatype(const void* object, std::size_t size,
                                             std::span<const buffer_view> fields);

template <class Pointer>
inline constexpr bool is_trivially_copyable_member = false;
template <class Member, class Struct>
inline constexpr bool is_trivially_copyable_member<Member Struct::*> =
    std::is_trivially_copyable_v<Member>;

template <class Member>
buffer_view make_member_view(Member& member) {
  if constexpr (single_object<Member> || (contiguous_buffer<Member> && owning_buffer<Member>)) {
    return make_buffer_view(member);
  } else {
    static_assert(false,
                  "doze: a member in members<> has no MPI datatype; specialize "
                  "doze::mpi::datatype_traits for its type, or omit the member");
  }
}

}  // namespace doze::detail

namespace doze::mpi {

/// Describes a struct by its data members. Each has a type with a datatype, or is an array of one:
///
///   template <>
///   struct doze::mpi::datatype_traits<particle> : members<&particle::id, &particle::position> {};
///
/// Members that are not listed are not transferred. The datatype is created on first use, and
/// exists until MPI_Finalize.
template <auto First, auto... Rest>
struct members {
  static_assert(
      (detail::is_trivially_copyable_member<decltype(First)> && ... &&
       detail::is_trivially_copyable_member<decltype(Rest)>),
      "doze: members<> takes pointers to trivially copyable data members; replace a std::string or "
      "std::vector with a std::array, or send it as a separate message");

  static MPI_Datatype get() {
    static MPI_Datatype datatype = create_datatype(First);
    return datatype;
  }

  template <class Struct>
  static void copy(const Struct& source, Struct& destination) {
    detail::copy_mapped_data(source.*First, destination.*First);
    (detail::copy_mapped_data(source.*Rest, destination.*Rest), ...);
  }

 private:
  template <class Member, class Struct>
  static MPI_Datatype create_datatype(Member Struct::* /*first*/) {
    static Struct prototype{};
    const std::array fields{detail::make_member_view(prototype.*First),
                            detail::make_member_view(prototype.*Rest)...};
    return detail::create_struct_datatype(&prototype, sizeof(Struct), fields);
  }
};

}  // namespace doze::mpi
