// Every rank runs the same test cases. A case's suite name is the rank count that it requires.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <doze/mpi/environment.hpp>

int main(int argc, char** argv) {
  using enum doze::mpi::thread_level;
  const bool is_multithreaded = std::getenv("DOZE_TEST_THREADS") != nullptr;  // NOLINT(*-mt-unsafe)
  const doze::mpi::environment env{argc, argv, is_multithreaded ? multiple : serialized};
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  // After this barrier, every rank has created its doorbell.
  MPI_Barrier(MPI_COMM_WORLD);
  doctest::Context context{argc, argv};
  context.setOption("minimal", rank != 0);
  return context.run();
}
