// The base class of the operations that the public API initiates.
#pragma once

#include <doze/mpi/detail/request_op.hpp>

namespace doze::detail {

/// An operation whose error messages start with the name of the function that initiated it.
class DOZE_API named_op : public request_op {
 public:
  /// This is virtual so that a send or receive does not have to store the name.
  [[nodiscard]] virtual const char* get_function_name() const noexcept = 0;

 protected:
  ~named_op() = default;

  /// Returns the error code for the completion handler.
  [[nodiscard]] error_code get_error() const noexcept {
    const bool needs_message = error != MPI_SUCCESS && !is_cancelled && error_category == nullptr;
    return needs_message ? describe_error() : result();
  }

 private:
  /// Adds the function name to an error that MPI or the engine reported.
  [[nodiscard, gnu::cold]] error_code describe_error() const noexcept;
};

}  // namespace doze::detail
