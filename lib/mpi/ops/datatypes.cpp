// Datatype functions of the public headers.
#include <vector>

#include <doze/mpi/detail/entry_points.hpp>
#include <doze/mpi/members.hpp>

#include "mpi/ops/error_messages.hpp"
#include "os/assert.hpp"

namespace doze {

MPI_Datatype detail::create_struct_datatype(const void* object, std::size_t size,
                                            std::span<const buffer_view> fields) {
  std::vector<int> counts;
  std::vector<MPI_Aint> offsets;
  std::vector<MPI_Datatype> datatypes;
  for (const buffer_view& field : fields) {
    counts.push_back(static_cast<int>(field.count));
    offsets.push_back(static_cast<const char*>(field.data) - static_cast<const char*>(object));
    datatypes.push_back(field.datatype);
    DOZE_ASSERT(field.count == 0 || (offsets.back() >= 0 && std::cmp_less(offsets.back(), size)));
  }
  MPI_Datatype resized = MPI_DATATYPE_NULL;
  invoke_locked("members::get", [&] {
    MPI_Datatype unpadded = MPI_DATATYPE_NULL;
    if (const int code = MPI_Type_create_struct(static_cast<int>(fields.size()), counts.data(),
                                                offsets.data(), datatypes.data(), &unpadded)) {
      return code;
    }
    MPI_Type_create_resized(unpadded, 0, static_cast<MPI_Aint>(size), &resized);
    MPI_Type_free(&unpadded);
    free_at_finalize(resized);
    return MPI_Type_commit(&resized);
  });
  return resized;
}

std::size_t mpi::status::count(MPI_Datatype datatype) const {
  static constexpr const char* function_name = "status::count";
  detail::count_type element_count = 0;
  detail::invoke_locked(function_name, [&] {
    const int code = DOZE_MPI_LARGE(MPI_Get_count)(&native_, datatype, &element_count);
    if (code != MPI_SUCCESS || element_count != MPI_UNDEFINED) return code;
    MPI_Count bytes = 0;
    MPI_Get_elements_x(&native_, MPI_BYTE, &bytes);
    throw system_error{
        detail::format_error(error::invalid_count, function_name,
                             "the message ({} bytes) is not a whole number of elements of {}",
                             bytes, detail::get_datatype_name(datatype))};
  });
  return static_cast<std::size_t>(element_count);
}

}  // namespace doze
