#include "pmpi/linkage.hpp"

#include <link.h>
#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "mpi/progress/vendor.hpp"
#include "os/log.hpp"
#include "pmpi/preload.hpp"
#include "transport/interposition.hpp"

namespace doze::detail {

void exit_with_error(std::string_view reason) noexcept {
  print_line(reason);
  _exit(exit_doze_failed);
}

void* find_in_mpi(const char* pmpi_name) noexcept {
  void* function = dlsym(RTLD_NEXT, pmpi_name);
  if (function == nullptr)
    exit_with_error(std::string{pmpi_name} + " is not in any library that is loaded after doze's");
  return function;
}

void* find_profiler(const char* pmpi_name) noexcept {
  void* const mpi_function = find_in_mpi(pmpi_name);
  void* const next = dlsym(RTLD_NEXT, pmpi_name + 1);
  return next == mpi_function || next == nullptr ||
                 get_library_path(next) == get_library_path(mpi_function)
             ? nullptr
             : next;
}

bool are_wrappers_global() noexcept {
  void* const program = dlopen(nullptr, RTLD_LAZY);
  // An executable that takes a function's address may define a stub for it, so this one is rare.
  const std::string_view path = get_library_path(dlsym(program, "PMPI_Cart_sub"));
  dlclose(program);
  return path == get_library_path(reinterpret_cast<const void*>(&are_wrappers_global));
}

void reject_other_mpi() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* list) {
        if (is_mpi_library(object->dlpi_name)) {
          static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        }
        return 0;
      },
      &paths);
  for (const std::string& path : paths) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    const bool is_mpi = dlsym(library, "PMPI_Init") != nullptr;
    const bool uses_open_mpi = dlsym(library, "ompi_mpi_comm_world") != nullptr;
    dlclose(library);
    if (!is_mpi || uses_open_mpi == is_open_mpi) continue;
    exit_with_error(
        std::string{"this doze was built for "} + (is_open_mpi ? "Open MPI" : "MPICH's family") +
        ", and the program uses another MPI: " + path + ". Build doze with the program's MPI.");
  }
}

// NOLINTBEGIN(concurrency-mt-unsafe): MPI_Init changes the environment too.
void restore_environment() {
  for (const char* name : preload_variables) {
    const std::string backup_name = get_backup_name(name);
    const char* original = std::getenv(backup_name.c_str());
    if (original == nullptr) continue;
    *original == '\0' ? unsetenv(name) : setenv(name, original, 1);
    unsetenv(backup_name.c_str());
  }
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace doze::detail
