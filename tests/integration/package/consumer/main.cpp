// Each rank receives the number of the previous rank.
#include <doze/mpi.hpp>

#include <boost/asio/io_context.hpp>
#include <cstdio>

int main(int argc, char** argv) {
  namespace mpi = doze::mpi;
  const mpi::environment environment{argc, argv};
  boost::asio::io_context io;
  const mpi::communicator world{io.get_executor(), MPI_COMM_WORLD};
  const int rank = world.rank();
  int received = -1;
  world.async_send_receive(rank, (rank + 1) % world.size(), mpi::tag{0}, received, mpi::any_source,
                           mpi::tag{0}, [&](doze::error_code error, const mpi::status&) {
                             if (!error) std::printf("rank %d received %d\n", rank, received);
                           });
  io.run();
}
