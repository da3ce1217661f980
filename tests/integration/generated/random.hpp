// Random numbers and hashes that are the same on every rank, compiler and standard library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace generated {

/// Combines two values with SplitMix64's finalizer. The order of the arguments matters.
constexpr std::uint64_t combine_hashes(std::uint64_t first, std::uint64_t second) {
  std::uint64_t bits = first * 0xd1342543de82ef95 + (second + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// A counter-based generator. The distributions of <random> differ between standard libraries, so
/// with them a seed would not identify a program.
class random_stream {
 public:
  explicit random_stream(std::uint64_t seed = 0) : seed_(seed) {}

  std::uint64_t draw_bits() { return combine_hashes(seed_, draw_count_++); }

  /// Both bounds are inclusive.
  int draw_integer(int minimum, int maximum) {
    return minimum + static_cast<int>(draw_bits() % static_cast<unsigned>(maximum - minimum + 1));
  }

  bool draw_one_in(int denominator) { return draw_integer(1, denominator) == 1; }

  /// `last` is the enumerator with the highest value.
  template <class Enum>
  Enum draw_enumerator(Enum last) {
    return static_cast<Enum>(draw_integer(0, static_cast<int>(last)));
  }

  template <class Range>
  auto draw_element(const Range& range) {
    return range[draw_bits() % std::size(range)];
  }

  template <class T>
  std::vector<T> draw_permutation(std::vector<T> elements) {
    for (std::size_t count = elements.size(); count > 1; --count) {
      std::swap(elements[count - 1], elements[draw_bits() % count]);
    }
    return elements;
  }

 private:
  std::uint64_t seed_;
  std::uint64_t draw_count_ = 0;
};

}  // namespace generated
