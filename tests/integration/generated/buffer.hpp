// Message buffers and their datatypes. Every element is an MPI_UNSIGNED, so results are exact.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "random.hpp"

namespace generated {

enum class layout_kind : std::uint8_t { contiguous, resized, vector, indexed };

/// A count and a datatype, and the number of words that they span, gaps included.
struct layout {
  int count = 0;
  MPI_Datatype type = MPI_UNSIGNED;
  std::size_t word_count = 0;
};

struct buffer : layout {
  unsigned* data = nullptr;
};

/// Owns buffers and datatypes until the program ends, as a send whose request is freed requires.
class buffer_pool {
 public:
  buffer_pool() = default;
  buffer_pool(const buffer_pool&) = delete;
  buffer_pool& operator=(const buffer_pool&) = delete;
  ~buffer_pool();

  /// The result spans at most 2 * element_count words.
  layout make_layout(int element_count, layout_kind kind);
  /// The buffer holds get_pattern_word(pattern_seed, index) at each index, gaps included.
  buffer make_buffer(const layout& shape, std::uint64_t pattern_seed);

 private:
  std::deque<std::unique_ptr<unsigned[]>> allocations_;
  std::vector<MPI_Datatype> datatypes_;
};

/// Returns `contiguous` in five draws of eight.
layout_kind draw_layout_kind(random_stream& random);
/// Favors sizes next to those at which an MPI library changes its protocol.
int draw_element_count(random_stream& random, int max_element_count);

unsigned get_pattern_word(std::uint64_t pattern_seed, std::size_t index);
void fill_words(std::span<unsigned> words, std::uint64_t pattern_seed);
std::uint64_t hash_words(std::span<const unsigned> words);
inline std::uint64_t hash_buffer(const buffer& source) {
  return hash_words({source.data, source.word_count});
}

/// An MPI_User_function that is associative and not commutative.
void compose_affine_maps(void* left, void* right, int* count, MPI_Datatype* type);

}  // namespace generated
