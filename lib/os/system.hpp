// Errors of system calls, and ownership of file descriptors.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <utility>

#include <doze/error.hpp>

#include "os/clock.hpp"

namespace doze::detail {

inline error_code get_last_error() noexcept { return {errno, boost::system::system_category()}; }

/// Returns a system call's `result`. If that is negative, throws system_error with errno.
inline int throw_on_error(int result, const char* call_name) {
  if (result < 0) throw system_error{get_last_error(), call_name};
  return result;
}

class unique_fd {
 public:
  unique_fd() = default;
  explicit unique_fd(int descriptor) noexcept : fd_(descriptor) {}
  unique_fd(unique_fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  unique_fd& operator=(unique_fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~unique_fd() {
    if (fd_ >= 0) close(fd_);
  }

  [[nodiscard]] int get() const noexcept { return fd_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

}  // namespace doze::detail
