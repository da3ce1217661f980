#include <doze/mpi/detail/file_state.hpp>

#include <doze/mpi/detail/entry_points.hpp>

#include "mpi/ops/error_messages.hpp"
#include "mpi/progress/error_handler.hpp"
#include "os/assert.hpp"

namespace doze::detail {

int file_state::open(named_op& op, MPI_Comm comm, const std::string& path, int mode) {
  DOZE_ASSERT(handle_ == MPI_FILE_NULL);
  const int code =
      invoke_mpi([&] { return MPI_File_open(comm, path.c_str(), mode, MPI_INFO_NULL, &handle_); });
  if (code != MPI_SUCCESS) {
    const mpi::error error{get_error_class(code)};
    return fail_op(op, error, "cannot open path \"{}\" with mode {}: {}", path, mode,
                   make_error_code(error).message());
  }
  mark_open();
  return MPI_SUCCESS;
}

int file_state::close() {
  DOZE_ASSERT(handle_ != MPI_FILE_NULL);
  return MPI_File_close(&handle_);
}

int file_state::validate_access(named_op& op, MPI_Offset offset,
                                const buffer_view& buffer) const noexcept {
  if (const int error = require_open(op)) return error;
  if (offset < 0) return fail_op(op, mpi::error{MPI_ERR_ARG}, "offset {} is negative", offset);
  return validate_buffer(op, buffer);
}

}  // namespace doze::detail
