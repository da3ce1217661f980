#pragma once

#include <mpi.h>

#include <string>

#include <doze/mpi/detail/collective_resource.hpp>

namespace doze::detail {

/// The shared state of mpi::file. Functions that return an error code require the engine's lock.
class DOZE_API file_state : public collective_resource {
 public:
  static constexpr const char* type_name = "file";

  file_state() noexcept : collective_resource(type_name) {}

  /// Both block, and are collective.
  int open(named_op& op, MPI_Comm comm, const std::string& path, int mode);
  int close();

  /// Validates a read or write of `buffer` at `offset`, and sets `op.bytes`.
  int validate_access(named_op& op, MPI_Offset offset, const buffer_view& buffer) const noexcept;

  [[nodiscard]] MPI_File native_handle() const noexcept { return handle_; }

 private:
  MPI_File handle_ = MPI_FILE_NULL;
};

}  // namespace doze::detail
