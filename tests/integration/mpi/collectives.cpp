// Compares each collective with the blocking MPI call, on any number of ranks.
#include "idle_gate.hpp"

namespace doze::test {
namespace {

using int_vector = std::vector<int>;

struct reference_fixture : mpi_fixture {
  reference_fixture() { set_policy(no_fallback_timeout); }

  /// Runs `operation`, then `reference_call`, and compares `actual` with `expected`.
  template <class Operation>
  void check_matches(const char* name, Operation operation,
                     const std::function<void()>& reference_call) {
    CAPTURE(name);
    const error_code error = run_for_error(io, std::move(operation));
    CHECK_MESSAGE(!error, error.message());
    wait_at_barrier();
    reference_call();
    CHECK(actual == expected);
    actual = expected = make_sequence(actual.size(), -1000 * rank);
  }

  int size = world.size();
  int root = size - 1;
  std::size_t rank_count = static_cast<std::size_t>(size);
  int_vector send_values = make_sequence(2 * rank_count, 100 * rank);
  std::span<int> send_pair{send_values.data(), 2};
  int_vector actual = make_sequence(2 * rank_count, -1000 * rank);
  int_vector expected = actual;
  int* send_data = send_values.data();
  // Blocks of alternately one and two elements, in reverse order.
  mpi::layout uneven_layout = [this] {
    mpi::layout result;
    for (int i = 0; i < size; ++i)
      result.counts.push_back(1 + i % 2), result.displacements.push_back(2 * (size - 1 - i));
    return result;
  }();
  std::span<int> send_block{send_values.data(), static_cast<std::size_t>(1 + rank % 2)};
  const int* counts = uneven_layout.counts.data();
  const int* displacements = uneven_layout.displacements.data();
};

}  // namespace

TEST_SUITE_BEGIN("any");

TEST_CASE_FIXTURE(reference_fixture, "data movement collectives match MPI's blocking calls") {
  const int local_count = counts[rank];
  check_matches("barrier", world.async_barrier(deferred), [] {});
  check_matches("broadcast", world.async_broadcast(actual, root, deferred),
                [&] { MPI_Bcast(expected.data(), 2 * size, MPI_INT, root, native_comm); });
  check_matches("gather", world.async_gather(send_pair, actual, root, deferred), [&] {
    MPI_Gather(send_data, 2, MPI_INT, expected.data(), 2, MPI_INT, root, native_comm);
  });
  check_matches("gatherv", world.async_gatherv(send_block, actual, uneven_layout, root, deferred),
                [&] {
                  MPI_Gatherv(send_data, local_count, MPI_INT, expected.data(), counts,
                              displacements, MPI_INT, root, native_comm);
                });
  check_matches(
      "scatter", world.async_scatter(send_values, std::span{actual}.first(2), root, deferred),
      [&] { MPI_Scatter(send_data, 2, MPI_INT, expected.data(), 2, MPI_INT, root, native_comm); });
  check_matches("scatterv",
                world.async_scatterv(send_values, uneven_layout,
                                     std::span{actual}.first(send_block.size()), root, deferred),
                [&] {
                  MPI_Scatterv(send_data, counts, displacements, MPI_INT, expected.data(),
                               local_count, MPI_INT, root, native_comm);
                });
  check_matches("allgather", world.async_allgather(send_pair, actual, deferred), [&] {
    MPI_Allgather(send_data, 2, MPI_INT, expected.data(), 2, MPI_INT, native_comm);
  });
  check_matches("allgather in place", world.async_allgather(mpi::in_place, actual, deferred), [&] {
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT, expected.data(), 2, MPI_INT, native_comm);
  });
  check_matches("allgatherv", world.async_allgatherv(send_block, actual, uneven_layout, deferred),
                [&] {
                  MPI_Allgatherv(send_data, local_count, MPI_INT, expected.data(), counts,
                                 displacements, MPI_INT, native_comm);
                });
  const auto alltoall = [&] {
    MPI_Alltoall(send_data, 2, MPI_INT, expected.data(), 2, MPI_INT, native_comm);
  };
  check_matches("alltoall", world.async_alltoall(int_vector{send_values}, actual, deferred),
                alltoall);
  check_matches("alltoall in place", world.async_alltoall(mpi::in_place, actual, deferred), [&] {
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, expected.data(), 2, MPI_INT, native_comm);
  });
  const mpi::layout equal_layout{int_vector(rank_count, local_count)};
  check_matches(
      "alltoallv",
      world.async_alltoallv(send_values, equal_layout, actual, uneven_layout, deferred), [&] {
        MPI_Alltoallv(send_data, equal_layout.counts.data(), equal_layout.displacements.data(),
                      MPI_INT, expected.data(), counts, displacements, MPI_INT, native_comm);
      });
  const mpi::typed_layout typed_blocks{int_vector(rank_count, 2),
                                       mpi::layout{int_vector(rank_count, 8)}.displacements,
                                       std::vector(rank_count, MPI_INT)};
  check_matches("alltoallw",
                world.async_alltoallw(send_values, typed_blocks, actual, typed_blocks, deferred),
                alltoall);
}

TEST_CASE_FIXTURE(reference_fixture, "reductions match MPI's blocking calls") {
  const int total_count = 2 * size;
  check_matches("reduce", world.async_reduce(send_values, actual, MPI_MAX, root, deferred), [&] {
    MPI_Reduce(send_data, expected.data(), total_count, MPI_INT, MPI_MAX, root, native_comm);
  });
  const auto sum = [&] {
    MPI_Allreduce(send_data, expected.data(), total_count, MPI_INT, MPI_SUM, native_comm);
  };
  check_matches("allreduce", world.async_allreduce(send_values, actual, std::plus{}, deferred),
                sum);
  check_matches(
      "raw buffers",
      world.async_allreduce(mpi::buffer(send_data, total_count, MPI_INT),
                            mpi::buffer(actual.data(), total_count, MPI_INT), MPI_SUM, deferred),
      sum);
  check_matches(
      "user-defined function",
      world.async_allreduce(send_values, actual,
                            mpi::commutative{[](int a, int b) { return a + b; }}, deferred),
      sum);
  check_matches("non-commutative function",
                world.async_allreduce(
                    send_values, actual, [](int, int last) { return last; }, deferred),
                [&] { expected = make_sequence(2 * rank_count, 100 * root); });
  check_matches("in place", world.async_allreduce(mpi::in_place, actual, MPI_MIN, deferred), [&] {
    MPI_Allreduce(MPI_IN_PLACE, expected.data(), total_count, MPI_INT, MPI_MIN, native_comm);
  });
  check_matches("scan", world.async_scan(send_values, actual, MPI_SUM, deferred), [&] {
    MPI_Scan(send_data, expected.data(), total_count, MPI_INT, MPI_SUM, native_comm);
  });
  check_matches(
      "exscan",
      world.async_exscan(send_values, std::span{actual}.first(rank == 0 ? 0 : 2 * rank_count),
                         MPI_SUM, deferred),
      [&] {
        MPI_Exscan(send_data, expected.data(), total_count, MPI_INT, MPI_SUM, native_comm);
        if (rank == 0) expected = actual;
      });
  check_matches(
      "reduce-scatter block",
      world.async_reduce_scatter_block(send_values, std::span{actual}.first(2), MPI_SUM, deferred),
      [&] {
        MPI_Reduce_scatter_block(send_data, expected.data(), 2, MPI_INT, MPI_SUM, native_comm);
      });
  check_matches(
      "reduce-scatter",
      world.async_reduce_scatter(send_values, actual, uneven_layout, MPI_SUM, deferred), [&] {
        MPI_Reduce_scatter(send_data, expected.data(), counts, MPI_INT, MPI_SUM, native_comm);
      });
}

TEST_CASE_FIXTURE(reference_fixture, "neighborhood collectives match MPI's blocking calls") {
  const auto cartesian = run_for_result<std::optional<mpi::communicator>>(
      io, world.async_create_cartesian({size}, {0}, deferred));
  MPI_Comm comm = cartesian->native_handle();
  send_values = make_sequence(4, 100 * rank);
  send_data = send_values.data();
  actual = expected = make_sequence(4, -1000 * rank);
  const mpi::layout pair_layout{int_vector{2, 2}};
  const mpi::typed_layout typed_blocks{{2, 2}, {0, 8}, {MPI_INT, MPI_INT}};
  const auto gather = [&] {
    MPI_Neighbor_allgather(send_data, 2, MPI_INT, expected.data(), 2, MPI_INT, comm);
  };
  const auto exchange = [&] {
    MPI_Neighbor_alltoall(send_data, 2, MPI_INT, expected.data(), 2, MPI_INT, comm);
  };
  check_matches("allgather",
                cartesian->async_neighbor_allgather(std::span{send_data, 2}, actual, deferred),
                gather);
  check_matches(
      "allgatherv",
      cartesian->async_neighbor_allgatherv(std::span{send_data, 2}, actual, pair_layout, deferred),
      gather);
  check_matches("alltoall", cartesian->async_neighbor_alltoall(send_values, actual, deferred),
                exchange);
  check_matches(
      "alltoallv",
      cartesian->async_neighbor_alltoallv(send_values, pair_layout, actual, pair_layout, deferred),
      exchange);
  check_matches("alltoallw",
                cartesian->async_neighbor_alltoallw(send_values, typed_blocks, actual, typed_blocks,
                                                    deferred),
                exchange);

  const int previous = (rank + size - 1) % size;
  const auto ring = run_for_result<std::optional<mpi::communicator>>(
      io, world.async_create_graph({previous}, {(rank + 1) % size}, deferred));
  check_matches("graph", ring->async_neighbor_allgather(send_values, actual, deferred),
                [&] { expected = make_sequence(4, 100 * previous); });
}

TEST_CASE_FIXTURE(reference_fixture, "intercommunicator collectives match MPI's blocking calls") {
  if (size == 1) return;
  const int group_index = rank % 2;
  const auto local_group = run_for_result<std::optional<mpi::communicator>>(
      io, world.async_split(group_index, rank, deferred));
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Intercomm_create(local_group->native_handle(), 0, native_comm, 1 - group_index, 0, &comm);
  const mpi::communicator intercomm{io.get_executor(), comm};
  const int local_root = intercomm.rank() == 0 ? MPI_ROOT : MPI_PROC_NULL;
  const int root_argument = group_index == 0 ? local_root : 0;
  check_matches(
      "allreduce", intercomm.async_allreduce(send_values, actual, MPI_SUM, deferred),
      [&] { MPI_Allreduce(send_data, expected.data(), 2 * size, MPI_INT, MPI_SUM, comm); });
  check_matches("broadcast", intercomm.async_broadcast(actual, root_argument, deferred),
                [&] { MPI_Bcast(expected.data(), 2 * size, MPI_INT, root_argument, comm); });
  const auto blocks =
      std::span{actual}.first(2 * static_cast<std::size_t>(intercomm.remote_size()));
  check_matches("gather", intercomm.async_gather(send_pair, blocks, root_argument, deferred), [&] {
    MPI_Gather(send_data, 2, MPI_INT, expected.data(), 2, MPI_INT, root_argument, comm);
  });
  // Both groups reduce the same element count, and each scatters the result among its own ranks.
  const int_vector operands =
      make_sequence(static_cast<std::size_t>(intercomm.size() * intercomm.remote_size()), rank);
  const auto block = std::span{actual}.first(static_cast<std::size_t>(intercomm.remote_size()));
  check_matches("reduce-scatter block",
                intercomm.async_reduce_scatter_block(operands, block, MPI_SUM, deferred), [&] {
                  MPI_Reduce_scatter_block(operands.data(), expected.data(),
                                           intercomm.remote_size(), MPI_INT, MPI_SUM, comm);
                });
  const auto merge = [group_index](MPI_Comm parent, MPI_Comm* result) {
    return MPI_Intercomm_merge(parent, group_index, result);
  };
  CHECK(
      run_for_result<std::optional<mpi::communicator>>(io, intercomm.async_create(merge, deferred))
          ->size() == size);
  MPI_Comm_free(&comm);
}

TEST_CASE_FIXTURE(reference_fixture, "an empty block of a layout may have any displacement") {
  mpi::layout sparse{int_vector(rank_count, 0), int_vector(rank_count, 1000)};
  sparse.counts.back() = 2;
  sparse.displacements.back() = 0;
  const auto local_block = send_pair.first(rank == root ? 2 : 0);
  check_matches("allgatherv", world.async_allgatherv(local_block, actual, sparse, deferred),
                [&] { std::iota(expected.begin(), expected.begin() + 2, 100 * root); });
  const mpi::layout empty_layout{int_vector(rank_count, 0)};
  check_matches("alltoallv",
                world.async_alltoallv(int_vector{}, empty_layout, actual, empty_layout, deferred),
                [] {});
}

TEST_CASE_FIXTURE(reference_fixture,
                  "mismatched sizes and invalid roots fail before MPI is called") {
  using enum mpi::error;
  int_vector oversized(2 * rank_count + 1);
  CHECK(run_for_error(io, world.async_broadcast(actual, size, deferred)) == invalid_root);
  CHECK(run_for_error(io, world.async_reduce(send_values, actual, MPI_SUM, -9, deferred)) ==
        invalid_root);
  CHECK(run_for_error(io, world.async_allreduce(send_values, oversized, MPI_SUM, deferred)) ==
        size_mismatch);
  std::vector<float> other_type(2 * rank_count);
  CHECK(run_for_error(io, world.async_allreduce(send_values, other_type, MPI_SUM, deferred)) ==
        size_mismatch);
  CHECK(run_for_error(io, world.async_allgather(send_pair, oversized, deferred)) == size_mismatch);
  CHECK(run_for_error(io, world.async_alltoall(send_values, oversized, deferred)) == size_mismatch);
  CHECK(run_for_error(io, world.async_gather(send_pair, oversized, rank, deferred)) ==
        size_mismatch);
  CHECK(run_for_error(
            io, world.async_allgatherv(send_pair, actual, mpi::layout{int_vector(rank_count, 3)},
                                       deferred)) == size_mismatch);
  CHECK(run_for_error(io, world.async_neighbor_alltoall(send_values, actual, deferred)) ==
        no_topology);
  CHECK(!run_for_error(io, world.async_barrier(deferred)));
}

TEST_CASE_FIXTURE(reference_fixture,
                  "blocks may be in any order, and only send blocks may overlap") {
  using mpi::error::overlapping_blocks;
  const mpi::layout packed{int_vector(rank_count, 2)};
  mpi::layout reordered = packed;
  std::ranges::reverse(reordered.displacements);
  CHECK(!run_for_error(io, world.async_allgatherv(send_pair, actual, reordered, deferred)));
  if (size == 1) return;
  reordered.displacements.back() = 1;
  CHECK(run_for_error(io, world.async_allgatherv(send_pair, actual, reordered, deferred)) ==
        overlapping_blocks);
  CHECK(run_for_error(io, world.async_gatherv(send_pair, actual, reordered, rank, deferred)) ==
        overlapping_blocks);
  CHECK(run_for_error(io, world.async_alltoallv(send_values, packed, actual, reordered,
                                                deferred)) == overlapping_blocks);
  CHECK(
      !run_for_error(io, world.async_alltoallv(send_values, reordered, actual, packed, deferred)));
}

TEST_CASE_FIXTURE(reference_fixture, "ranks are idle in a collective until a late rank enters it") {
  idle_gate gate{*this};
  int_vector large_buffer(1 << 18, 1);
  for (int late_rank = 0; late_rank < size; late_rank += 2) {
    run_coroutine([&]() -> task {
      co_await gate.async_delay_rank(late_rank);
      co_await world.async_allreduce(mpi::in_place, large_buffer, MPI_MAX, use_awaitable);
      co_await gate.async_delay_rank(late_rank);
      co_await world.async_broadcast(large_buffer, 0, use_awaitable);
    });
  }
  CHECK(large_buffer == int_vector(1 << 18, 1));
}

TEST_CASE_FIXTURE(reference_fixture, "a scan wakes a rank that needs no later member") {
  set_policy(no_fallback_timeout);
  idle_gate gate{*this};
  // Rank 0 enters when rank 1 is asleep. MPI's algorithm may need the others too, so they enter
  // after a delay that does not depend on rank 1's completion.
  run_coroutine([&]() -> task {
    if (rank == 0) co_await gate.async_wait();
    if (rank != 0) gate.open_when_idle();
    if (rank > 1) co_await async_sleep(150ms);
    co_await world.async_scan(send_values, actual, MPI_SUM, use_awaitable);
  });
  CHECK(get_stats().unannounced == 0);
}

}  // namespace doze::test
