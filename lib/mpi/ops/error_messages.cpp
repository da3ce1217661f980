#include "mpi/ops/error_messages.hpp"

#include <array>
#include <exception>

#include <doze/detail/detailed_error.hpp>

#include "mpi/ops/error_category.hpp"
#include "os/assert.hpp"

namespace doze::detail {

// If there is no memory for a detailed message, these return the code with its generic message.

error_code vformat_error(mpi::error code, const char* function_name, std::string_view format,
                         std::format_args arguments) noexcept {
  DOZE_ASSERT(code != mpi::error{MPI_SUCCESS});
  try {
    const std::string message = std::string{function_name} + ": " + std::vformat(format, arguments);
    return {std::to_underlying(code),
            get_detailed_category(mpi::error_category(), mpi_category_id, message)};
  } catch (const std::exception&) {
    return code;
  }
}

error_code prefix_error(mpi::error code, const char* function_name) noexcept {
  try {
    return format_error(code, function_name, "{}", make_error_code(code).message());
  } catch (const std::exception&) {
    return code;
  }
}

error_code named_op::describe_error() const noexcept {
  const mpi::error code{error};
  const char* function_name = get_function_name();
  // The size of a collective is that of its largest buffer, which may not be the receive buffer.
  if (code != mpi::error::truncated || kind == op_kind::collective || bytes == 0) {
    return prefix_error(code, function_name);
  }
  return format_error(code, function_name,
                      "the message is longer than the receive buffer ({} bytes)", bytes);
}

std::string get_datatype_name(MPI_Datatype datatype) {
  if (datatype == MPI_DATATYPE_NULL) return "MPI_DATATYPE_NULL";
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  int length = 0;
  MPI_Type_get_name(datatype, name.data(), &length);
  return length > 0 ? name.data() : "a derived datatype";
}

}  // namespace doze::detail
