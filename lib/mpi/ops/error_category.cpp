#include "mpi/ops/error_category.hpp"

#include <array>
#include <string>

#include <doze/mpi/error.hpp>

namespace doze::mpi {
namespace {

/// Returns null for a value that has no enumerator.
const char* find_error_message(error value) noexcept {
  switch (value) {
    case error::invalid_buffer:
      return "a buffer is null, or is passed twice instead of mpi::in_place";
    case error::invalid_count: return "the count is negative, or exceeds this MPI library's limit";
    case error::invalid_datatype: return "the datatype is null or not committed";
    case error::invalid_tag: return "the tag is negative, or exceeds MPI_TAG_UB";
    case error::invalid_communicator: return "the communicator is not valid";
    case error::invalid_rank: return "the rank is outside the communicator";
    case error::invalid_root: return "the root is outside the communicator";
    case error::truncated: return "the message is longer than the receive buffer";
    case error::no_topology: return "the communicator's topology is missing or invalid";
    case error::out_of_window: return "the access is outside the target's window";
    case error::size_mismatch: return "the buffers, counts and displacements are inconsistent";
    case error::overlapping_blocks: return "two blocks of the receive layout overlap";
    case error::invalid_color: return "the color is negative, and is not MPI_UNDEFINED";
    case error::message_too_large: return "the message exceeds the size limit, and was discarded";
    case error::unsupported: return "this MPI library lacks the call, or the required thread level";
    case error::already_started: return "the persistent request is already active";
    case error::nothing_started: return "the group has no active request and no queued result";
    case error::closed: return "the window or file is not open";
    case error::overloaded: return "all workers are busy";
    case error::stopping: return "the service is stopping";
    case error::job_failed: return "the job threw an exception";
    case error::abandoned: return "the send was abandoned, and its message may still arrive";
    case error::not_running: return "MPI is not running: create a doze::mpi::environment first";
    case error::wrong_thread:
      return "below MPI_THREAD_SERIALIZED, only the thread that initialized MPI may call it";
  }
  return nullptr;
}

class mpi_error_category final : public boost::system::error_category {
 public:
  constexpr mpi_error_category() noexcept : error_category(detail::mpi_category_id) {}

  [[nodiscard]] const char* name() const noexcept override { return "doze.mpi"; }

  [[nodiscard]] std::string message(int value) const override {
    if (const char* text = find_error_message(error{value})) return text;
    int is_initialized = 0;
    int is_finalized = 0;
    MPI_Initialized(&is_initialized);
    MPI_Finalized(&is_finalized);
    if (is_initialized == 0 || is_finalized != 0) return "MPI error class " + std::to_string(value);
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(value, text.data(), &length);
    return text.data();
  }
};

}  // namespace

const boost::system::error_category& error_category() noexcept {
  static constinit const mpi_error_category instance;
  return instance;
}

}  // namespace doze::mpi
