#pragma once

#include <cstddef>
#include <string>

#include "os/system.hpp"

namespace doze::detail {

/// Zero-initialized memory, shared by all processes of one user that give the same identity.
///
/// The memory has no file name, so the kernel frees it with its last user. The first process binds
/// an abstract socket that is named after the identity. The others connect only to learn its
/// process id, and open the memory through /proc, which the kernel denies to other users.
class DOZE_API shared_memory {
 public:
  /// Throws system_error.
  shared_memory(const std::string& identity, std::size_t byte_count);
  shared_memory(const shared_memory&) = delete;
  shared_memory& operator=(const shared_memory&) = delete;
  ~shared_memory();

  [[nodiscard]] void* data() const noexcept { return data_; }

 private:
  unique_fd memory_;
  unique_fd listener_;
  std::size_t byte_count_;
  void* data_ = nullptr;
};

}  // namespace doze::detail
