// Code that must not compile. The text after each "expected:" must appear in one error message,
// and the compiler must report no other error. See check-diagnostics.
#include <doze/mpi.hpp>

#include <list>
#include <string>

namespace mpi = doze::mpi;

struct point {
  int x;
};

struct vertex {
  point position;
};

struct person {
  int age;
  std::string name;
};

// expected: replace a std::string or std::vector with a std::array
template <>
struct mpi::datatype_traits<person> : members<&person::age, &person::name> {};

// expected: a member in members<> has no MPI datatype
template <>
struct mpi::datatype_traits<vertex> : members<&vertex::position> {};

void reject(const mpi::communicator& world, const mpi::window<int>& window) {
  const auto ignore = [](doze::error_code, auto&&...) {};
  const mpi::tag tag{0};
  int number = 0;
  const int constant = 0;
  point location{};
  vertex corner{};
  std::vector<std::string> strings;
  std::list<int> list;

  world.async_send(corner, 1, tag, ignore);
  // expected: struct doze::mpi::datatype_traits<T> : members<
  world.async_send(location, 1, tag, ignore);
  // expected: the element type is not trivially copyable
  world.async_send(strings, 1, tag, ignore);
  // expected: write mpi::tag{7}
  world.async_send(number, 1, 7, ignore);
  // expected: the receive buffer is a temporary
  world.async_receive(std::vector<int>(4), 1, tag, ignore);
  // expected: the receive buffer is const
  world.async_receive(constant, 1, tag, ignore);
  // expected: a pointer has no element count
  world.async_send(&number, 1, tag, ignore);
  // expected: the range is not contiguous
  world.async_allreduce(number, list, std::plus{}, ignore);
  // expected: std::initializer_list does not own its elements
  world.async_send(std::initializer_list<int>{1}, 1, tag, ignore);
  // expected: mpi::in_place is not valid for this parameter
  world.async_broadcast(mpi::in_place, 0, ignore);
  // expected: a persistent request borrows its buffer
  mpi::persistent_request::send(world, std::vector<int>(4), 1, tag);
  // expected: element type must be the window's
  window.async_put(1.0, 0, 0, ignore);
  // expected: both buffers must have the same element type
  world.async_reduce(1.0, std::span<int>{}, std::plus{}, 0, ignore);
  // expected: capture nothing
  world.async_allreduce(1, number, [number](int a, int b) { return a + b + number; }, ignore);
  // expected: needs an MPI_Op
  world.async_allreduce(mpi::in_place, mpi::buffer(&number, 1, MPI_INT), std::plus{}, ignore);
}
