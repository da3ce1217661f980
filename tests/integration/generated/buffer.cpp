#include "buffer.hpp"

#include <array>

namespace generated {

buffer_pool::~buffer_pool() {
  for (MPI_Datatype& type : datatypes_) MPI_Type_free(&type);
}

layout buffer_pool::make_layout(int element_count, layout_kind kind) {
  const auto word_count = static_cast<std::size_t>(element_count);
  if (kind == layout_kind::contiguous || (element_count == 0 && kind != layout_kind::resized)) {
    return {element_count, MPI_UNSIGNED, word_count};
  }
  layout result{1, MPI_DATATYPE_NULL, 2 * word_count};
  if (kind == layout_kind::resized) {
    result.count = element_count;
    MPI_Type_create_resized(MPI_UNSIGNED, 0, 2 * sizeof(unsigned), &result.type);
  } else if (kind == layout_kind::vector) {
    int block_length = 64;
    while (element_count % block_length != 0) block_length /= 2;
    MPI_Type_vector(element_count / block_length, block_length, 2 * block_length, MPI_UNSIGNED,
                    &result.type);
  } else {  // Two blocks, in descending order of address.
    const std::array lengths{element_count - element_count / 3, element_count / 3};
    const std::array displacements{element_count, 0};
    MPI_Type_indexed(2, lengths.data(), displacements.data(), MPI_UNSIGNED, &result.type);
  }
  MPI_Type_commit(&result.type);
  datatypes_.push_back(result.type);
  return result;
}

buffer buffer_pool::make_buffer(const layout& shape, std::uint64_t pattern_seed) {
  // One more word gives each empty buffer an address of its own.
  allocations_.push_back(std::make_unique_for_overwrite<unsigned[]>(shape.word_count + 1));
  unsigned* data = allocations_.back().get();
  fill_words({data, shape.word_count}, pattern_seed);
  return {shape, data};
}

layout_kind draw_layout_kind(random_stream& random) {
  return random.draw_one_in(2) ? layout_kind::contiguous
                               : random.draw_enumerator(layout_kind::indexed);
}

int draw_element_count(random_stream& random, int max_element_count) {
  // Inline, eager, fragment and rendezvous limits of the MPIs, UCX and libfabric, in bytes.
  constexpr std::array protocol_limits{128,   256,   1024,  2048,  4096,  4096,   8192,  8256,
                                       12288, 16384, 32768, 65536, 65536, 131072, 262144};
  const int percentile = random.draw_integer(0, 99);
  int byte_count = 0;
  if (percentile < 8) return 0;
  if (percentile < 38) {
    byte_count = random.draw_integer(4, 256);
  } else if (percentile < 86) {
    // Most limits include a header of up to about 100 bytes.
    byte_count = random.draw_element(protocol_limits);
    if (!random.draw_one_in(4)) byte_count += random.draw_integer(-112, 48);
  } else if (percentile < 97) {
    byte_count = random.draw_integer(4, 1 << random.draw_integer(9, 19));
  } else {
    byte_count = random.draw_integer(1 << 19, 5 << 19);
  }
  const int element_count = byte_count / static_cast<int>(sizeof(unsigned));
  return element_count <= max_element_count ? element_count
                                            : random.draw_integer(1, max_element_count);
}

unsigned get_pattern_word(std::uint64_t pattern_seed, std::size_t index) {
  return static_cast<unsigned>(pattern_seed + index * 2654435761U);
}

void fill_words(std::span<unsigned> words, std::uint64_t pattern_seed) {
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = get_pattern_word(pattern_seed, i);
}

std::uint64_t hash_words(std::span<const unsigned> words) {
  std::uint64_t hash = words.size();
  for (const unsigned word : words) hash = (hash ^ word) * 0x100000001b3;  // FNV-1a's prime.
  return hash;
}

// A word encodes x -> factor * x + offset modulo 2^16. Odd factors keep the maps invertible.
// NOLINTNEXTLINE(readability-non-const-parameter): MPI defines the signature.
void compose_affine_maps(void* left, void* right, int* count, MPI_Datatype* /*type*/) {
  const auto* outer = static_cast<const unsigned*>(left);
  auto* inner = static_cast<unsigned*>(right);
  for (int i = 0; i < *count; ++i) {
    const unsigned outer_factor = (outer[i] >> 16) | 1;
    const unsigned factor = outer_factor * ((inner[i] >> 16) | 1);
    inner[i] = (factor << 16) | ((outer_factor * inner[i] + outer[i]) & 0xffff);
  }
}

}  // namespace generated
