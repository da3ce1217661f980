#include <doze/mpi/environment.hpp>

#include <exception>

#include "mpi/progress/engine.hpp"
#include "mpi/progress/wake_mechanisms.hpp"
#include "os/log.hpp"
#include "policy/settings.hpp"

namespace doze::mpi {

environment::environment(int* argc, char*** argv, thread_level required)
    : uncaught_exception_count_(std::uncaught_exceptions()) {
  detail::read_all_settings();
  int is_initialized = 0;
  int level = MPI_THREAD_SINGLE;
  MPI_Initialized(&is_initialized);
  owns_mpi_ = is_initialized == 0;
  if (owns_mpi_) MPI_Init_thread(argc, argv, static_cast<int>(required), &level);
  const detail::engine::access lock;
  detail::engine::start();
  MPI_Query_thread(&level);
  granted_level_ = static_cast<thread_level>(level);
}

environment::~environment() {
  int is_finalized = 0;
  MPI_Finalized(&is_finalized);
  if (!owns_mpi_ || is_finalized != 0) return;
  if (std::uncaught_exceptions() > uncaught_exception_count_) {
    detail::print_line("an exception is unwinding, so MPI is left unfinalized");
  } else {
    MPI_Finalize();
  }
}

std::vector<wake_mechanism> wake_mechanisms() {
  const detail::engine::access lock;
  detail::engine::start();
  return detail::list_wake_mechanisms();
}

}  // namespace doze::mpi
