#include <doze/mpi/detail/layout_copy.hpp>

#include <doze/detail/operation.hpp>

namespace doze::detail {
namespace {

/// Copies `values` to `cursor`, and advances `cursor` past the copy.
template <class T, class Values>
std::span<const T> append_array(void*& cursor, const Values& values) {
  T* const first = static_cast<T*>(cursor);
  cursor = static_cast<void*>(std::uninitialized_copy(values.begin(), values.end(), first));
  return {first, values.size()};
}

}  // namespace

layout_copy::layout_copy(const mpi::layout& original, std::size_t prefix_bytes) {
  using unit = std::max_align_t;
  const std::size_t bytes =
      prefix_bytes + (sizeof(int) * (original.counts.size() + original.displacements.size()));
  // NOLINTNEXTLINE(*-c-arrays)
  storage_ = std::allocate_shared_for_overwrite<unit[]>(pool_allocator<unit>{},
                                                        (bytes / sizeof(unit)) + 1);
  void* cursor = reinterpret_cast<std::byte*>(storage_.get()) + prefix_bytes;
  counts = append_array<int>(cursor, original.counts);
  displacements = append_array<int>(cursor, original.displacements);
}

// The arrays are stored in order of decreasing alignment.
static_assert(alignof(MPI_Aint) >= alignof(MPI_Datatype) && alignof(MPI_Datatype) >= alignof(int));

typed_layout_copy::typed_layout_copy(const mpi::typed_layout& original)
    : layout_copy(original, (sizeof(MPI_Aint) * original.displacements.size()) +
                                std::span{original.datatypes}.size_bytes()) {
  void* cursor = storage_.get();
  wide_displacements = append_array<MPI_Aint>(cursor, original.displacements);
  datatypes = append_array<MPI_Datatype>(cursor, original.datatypes);
}

}  // namespace doze::detail
