// Symbol lookup for functions that interpose those of another library.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace doze::detail {

/// Returns the path of the object that contains `address`, or an empty string.
inline std::string_view get_library_path(const void* address) noexcept {
  Dl_info info{};
  return dladdr(address, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
}

/// Whether `path` is an MPI library, or one of its components.
inline bool is_mpi_library(std::string_view path) noexcept {
  constexpr std::array prefixes{"libmpi.",     "libmpi_", "libmpich", "libopen_mpi",
                                "libopen-pal", "libmca_", "mca_"};
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(prefixes,
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

inline bool is_in_mpi(const void* address) noexcept {
  return is_mpi_library(get_library_path(address));
}

/// Returns the function that would be called without doze. Its library may have been loaded with
/// RTLD_LOCAL, where RTLD_NEXT does not search.
template <class Function>
Function* find_next_function(const char* name, const char* library_name) noexcept {
  void* symbol = dlsym(RTLD_NEXT, name);
  if (symbol != nullptr) return reinterpret_cast<Function*>(symbol);
  void* library = dlopen(library_name, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  symbol = dlsym(library, name);
  dlclose(library);
  return reinterpret_cast<Function*>(symbol);
}

}  // namespace doze::detail
