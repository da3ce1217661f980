// Every rank runs the selected test cases. DOZE_TEST_THREADS selects MPI_THREAD_MULTIPLE.
#define DOCTEST_CONFIG_IMPLEMENT
#include <cstdlib>

#include "job.hpp"

int main(int argc, char** argv) {
  const bool uses_threads = std::getenv("DOZE_TEST_THREADS") != nullptr;  // NOLINT(*-mt-unsafe)
  const int required_level = uses_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED;
  int provided_level = 0;
  MPI_Init_thread(&argc, &argv, required_level, &provided_level);
  doctest::Context context{argc, argv};
  context.setOption("minimal", regressions::get_world_rank() != 0);
  const int exit_status = provided_level >= required_level ? context.run() : EXIT_FAILURE;
  MPI_Finalize();
  return exit_status;
}
