#pragma once

#include <mpi.h>

#include <vector>

#include <doze/detail/config.hpp>
#include <doze/mpi/wake_mechanism.hpp>

namespace doze::mpi {

enum class thread_level : unsigned char {
  single = MPI_THREAD_SINGLE,
  funneled = MPI_THREAD_FUNNELED,
  serialized = MPI_THREAD_SERIALIZED,
  multiple = MPI_THREAD_MULTIPLE,
};

/// Starts MPI, or uses one that is initialized and leaves finalizing to the caller. It sends no
/// message, so other ranks need not use doze.
///
/// The constructors throw std::invalid_argument for an invalid DOZE_* variable, and system_error if
/// MPI has been finalized. At `serialized`, any number of threads may use doze.
class DOZE_API environment {
 public:
  explicit environment(thread_level required = thread_level::serialized)
      : environment(nullptr, nullptr, required) {}
  environment(int& argc, char**& argv, thread_level required = thread_level::serialized)
      : environment(&argc, &argv, required) {}
  environment(const environment&) = delete;
  environment& operator=(const environment&) = delete;

  /// Finalizes MPI if this object started it. While an exception unwinds it does not, because
  /// MPI_Finalize would wait for ranks that may be waiting for this one: the process manager then
  /// ends the job when the process exits.
  ~environment();

  [[nodiscard]] thread_level granted_thread_level() const noexcept { return granted_level_; }

 private:
  environment(int* argc, char*** argv, thread_level required);

  thread_level granted_level_ = thread_level::single;
  bool owns_mpi_ = false;
  int uncaught_exception_count_;
};

/// What wakes this process. Throws system_error unless MPI is running.
DOZE_API std::vector<wake_mechanism> wake_mechanisms();

}  // namespace doze::mpi
