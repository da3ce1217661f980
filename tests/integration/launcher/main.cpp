#define DOCTEST_CONFIG_IMPLEMENT
#include "fixture.hpp"

int main(int argc, char** argv) {
  const bool is_multithreaded = std::getenv("DOZE_TEST_THREADS") != nullptr;  // NOLINT(*-mt-unsafe)
  const int required = is_multithreaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int provided = -1;
  MPI_Init_thread(&argc, &argv, required, &provided);
  doctest::Context context{argc, argv};
  context.setOption("minimal", raw_mpi::get_world_rank() != 0);
  const int exit_status = provided == required ? context.run() : 1;
  MPI_Finalize();
  return exit_status;
}
