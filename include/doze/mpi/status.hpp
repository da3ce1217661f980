#pragma once

#include <mpi.h>

#include <cstddef>

#include <doze/detail/config.hpp>
#include <doze/mpi/datatype.hpp>
#include <doze/mpi/tag.hpp>

namespace doze::mpi {

/// Describes a received message.
class DOZE_API status {
 public:
  /// Constructs MPI's empty status: any source, any tag and a count of zero.
  status() noexcept {
    native_.MPI_SOURCE = MPI_ANY_SOURCE;
    native_.MPI_TAG = MPI_ANY_TAG;
  }
  explicit status(const MPI_Status& native) noexcept : native_(native) {}

  /// Returns the status of a receive from proc_null.
  static status make_proc_null() noexcept {
    status empty;
    empty.native_.MPI_SOURCE = MPI_PROC_NULL;
    return empty;
  }

  [[nodiscard]] int source() const noexcept { return native_.MPI_SOURCE; }
  [[nodiscard]] mpi::tag tag() const noexcept { return mpi::tag{native_.MPI_TAG}; }

  /// Returns the number of elements received. Throws system_error if the message size is not a
  /// multiple of the size of `datatype`, or if this thread may not call MPI.
  [[nodiscard]] std::size_t count(MPI_Datatype datatype) const;

  template <class T>
  [[nodiscard]] std::size_t count() const {
    return count(datatype_of<T>());
  }

  [[nodiscard]] const MPI_Status& native_handle() const noexcept { return native_; }

 private:
  MPI_Status native_{};
};

}  // namespace doze::mpi
