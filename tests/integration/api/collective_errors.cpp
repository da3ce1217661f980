// The error messages of collectives, communicator creation, windows and files.
#include "expect_error.hpp"

namespace doze::test {

TEST_CASE_FIXTURE(api_fixture, "an invalid argument of a collective is named with its value") {
  using enum mpi::error;
  std::vector<int> one(1);
  std::vector<int> three(3);
  std::vector<int> four(4);
  std::vector<double> doubles(4);
  const mpi::layout two_each{{2, 2}};

  world.async_broadcast(
      one, 9,
      expect_error(invalid_root, "async_broadcast: root 9 is outside the communicator (size 2)"));
  world.async_gather(
      mpi::in_place, four, peer,
      expect_error(invalid_buffer, "async_gather: send buffer is mpi::in_place on rank"));
  world.async_allgather(one, three,
                        expect_error(size_mismatch,
                                     "async_allgather: receive buffer count 3 does "
                                     "not divide into 2 equal blocks"));
  world.async_allgather(
      one, four,
      expect_error(size_mismatch, "async_allgather: receive buffer has 16 bytes, expected 8"));
  world.async_alltoall(four, doubles,
                       expect_error(size_mismatch,
                                    "async_alltoall: the block sizes of send buffer (16 bytes in 2 "
                                    "blocks) and receive buffer (32 bytes in 2 blocks) differ"));

  const auto check_layout = [&](const mpi::layout& layout, mpi::error code, const char* message) {
    world.async_allgatherv(one, four, layout,
                           expect_error(code, std::string{"async_allgatherv: "} + message));
  };
  check_layout(mpi::layout{{1, 1, 1}}, size_mismatch,
               "the layout of the receive buffer has 3 counts, expected 2");
  check_layout({{1, 2}, {0, 3}}, size_mismatch,
               "block 1 (count 2, displacement 3) is outside the receive buffer (count 4)");
  check_layout(
      {{2, 2}, {1, 0}}, overlapping_blocks,
      "receive blocks 0 (count 2, displacement 1) and 1 (count 2, displacement 0) overlap");
  check_layout(two_each, size_mismatch, "send buffer has 4 bytes, expected 8");

  const mpi::typed_layout typed{{1, 1}, {0, 14}, {MPI_INT, MPI_INT}};
  world.async_alltoallw(four, typed, doubles, typed,
                        expect_error(size_mismatch,
                                     "async_alltoallw: block 1 (bytes 14 to 18) is "
                                     "outside the send buffer (16 bytes)"));
  world.async_allreduce(three, four, MPI_SUM,
                        expect_error(size_mismatch,
                                     "async_allreduce: send buffer count 3 differs "
                                     "from receive buffer count 4"));
  world.async_scan(four, doubles, MPI_SUM,
                   expect_error(size_mismatch,
                                "async_scan: send buffer datatype MPI_INT differs "
                                "from receive buffer datatype MPI_DOUBLE"));
  world.async_reduce_scatter(three, four, two_each, MPI_SUM,
                             expect_error(size_mismatch,
                                          "async_reduce_scatter: the sum of the layout's counts "
                                          "(4) exceeds send buffer count 3"));
  world.async_neighbor_allgather(
      one, four, expect_error(no_topology, "async_neighbor_allgather: the communicator has no"));
  run_expected_errors();
}

TEST_CASE_FIXTURE(api_fixture, "an invalid argument of communicator creation is named") {
  world.async_split(-7, 0,
                    expect_error(mpi::error::invalid_color, "async_split: color -7 is negative"));
  world.async_create_cartesian({2}, {0, 1},
                               expect_error(mpi::error{MPI_ERR_DIMS},
                                            "async_create_cartesian: periodic has size 2, and "
                                            "extents has size 1"));
  mpi::async_connect(
      world, "unused", 0,
      expect_error(mpi::error::unsupported, "async_connect: the granted thread level"));
  run_expected_errors();
}

TEST_CASE_FIXTURE(api_fixture, "an invalid argument of a window access is named with its value") {
  using enum mpi::error;
  using window_type = mpi::window<double>;
  std::array<double, 2> values{};
  check_throws([&] { window_type{}.async_put(values, 0, 0, expect_success); }, closed,
               "async_put: the window is not open");
  window_type::async_allocate(
      world, rank == 0 ? SIZE_MAX : 1,
      expect_error(mpi::error{MPI_ERR_SIZE}, rank == 0
                                                 ? "async_allocate: count 18446744073709551615 of"
                                                 : "async_allocate: the count of rank 0 exceeds"));
  run_expected_errors();

  const auto window =
      run_for_result<window_type>(io, window_type::async_allocate(world, 4, deferred));
  window.async_put(
      values, 3, 0,
      expect_error(invalid_rank, "async_put: target 3 is outside the communicator (size 2)"));
  window.async_get(values, 1, 3,
                   expect_error(out_of_window,
                                "async_get: offset 3 with count 2 is outside the "
                                "window of target 1 (size 4)"));
  window.async_fetch_and_op(
      1, 0, 0, MPI_BXOR,
      expect_error(mpi::error{MPI_ERR_OP},
                   "async_fetch_and_op: op MPI_BXOR is not defined for MPI_DOUBLE"));
  window.async_free(expect_success);
  window.async_flush(0, expect_error(closed, "async_flush: the window is not open"));
  run_expected_errors();
}

TEST_CASE_FIXTURE(api_fixture, "an invalid argument of a file access is named with its value") {
  const temporary_path path;
  mpi::file::async_open(world, path.name, MPI_MODE_RDONLY,
                        expect_error(mpi::error{MPI_ERR_NO_SUCH_FILE},
                                     "async_open: cannot open path \"" + path.name + '"'));
  run_expected_errors();

  const auto file = run_for_result<mpi::file>(
      io, mpi::file::async_open(world, path.name, MPI_MODE_CREATE | MPI_MODE_RDWR, deferred));
  int value = 0;
  file.async_read_at(-8, value,
                     expect_error(mpi::error{MPI_ERR_ARG}, "async_read_at: offset -8 is negative"));
  file.async_close(expect_success);
  file.async_write_at(0, value,
                      expect_error(mpi::error::closed, "async_write_at: the file is not open"));
  run_expected_errors();
}

}  // namespace doze::test
