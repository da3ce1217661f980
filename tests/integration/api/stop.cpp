// io_context::stop() takes effect before the next handler.
#include "mpi/fixture.hpp"

namespace doze::test {

TEST_CASE_FIXTURE(mpi_fixture, "stop() takes effect if the same handler initiates an operation") {
  int call_count = 0;
  std::function<void(error_code)> handler;
  constexpr int max_call_count = 50;
  const auto initiate_send = [&] { world.async_send(1, mpi::proc_null, tag{0}, handler); };
  handler = [&](error_code) {
    if (++call_count < max_call_count) initiate_send();
    io.stop();
  };
  initiate_send();
  // Each run() invokes exactly one handler, and none is lost.
  for (int run_count = 1; run_count <= max_call_count; ++run_count) {
    run_until_done(io);
    REQUIRE(call_count == run_count);
  }
  run_until_done(io);
}

}  // namespace doze::test
