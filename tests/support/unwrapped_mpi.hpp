#pragma once

#include <dlfcn.h>
#include <doctest/doctest.h>

namespace doze::test {

/// Returns the MPI library's own definition of a function, which bypasses doze's wrappers.
template <class Function>
Function* find_unwrapped(const char* name) {
  Dl_info info{};
  REQUIRE(dladdr(dlsym(RTLD_NEXT, "PMPI_Comm_rank"), &info) != 0);
  return reinterpret_cast<Function*>(dlsym(dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name));
}

}  // namespace doze::test
