// Heat diffusion on a square grid, partitioned into blocks of rows. Each step exchanges the
// boundary rows through persistent requests while it computes the interior rows.
//
//   mpirun -n 4 doze_solver [SIDE [STEPS]]
//
// It checks the result against a serial run, and times the same solver on plain MPI.
#include <doze/mpi.hpp>

#include <algorithm>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/lexical_cast.hpp>
#include <print>
#include <span>

namespace asio = boost::asio;
namespace mpi = doze::mpi;

namespace {

/// This rank owns rows 1 to `row_count`. Rows 0 and `row_count + 1` are halo copies of its
/// neighbors' rows. Consecutive steps alternate between the two grids.
struct row_block {
  row_block(int grid_size, int rank, int rank_count)
      : width(static_cast<std::size_t>(grid_size)),
        first_row(grid_size * rank / rank_count),
        row_count(grid_size * (rank + 1) / rank_count - first_row),
        upper_neighbor(rank > 0 ? rank - 1 : mpi::proc_null),
        lower_neighbor(rank + 1 < rank_count ? rank + 1 : mpi::proc_null) {
    for (auto& grid : grids) grid.resize(static_cast<std::size_t>(row_count + 2) * width);
    for (int y = 1; y <= row_count; ++y)
      std::ranges::fill(get_row(0, y).subspan(1, width - 2), (first_row + y) % 7 + 1);
  }

  std::span<double> get_row(int step, int y) {
    return std::span{grids[static_cast<std::size_t>(step % 2)]}.subspan(
        static_cast<std::size_t>(y) * width, width);
  }

  void relax_rows(int step, int first_y, int last_y) {
    for (int y = first_y; y <= last_y; ++y) {
      const auto upper_row = get_row(step, y - 1);
      const auto current_row = get_row(step, y);
      const auto lower_row = get_row(step, y + 1);
      const auto result_row = get_row(step + 1, y);
      for (std::size_t x = 1; x + 1 < width; ++x)
        result_row[x] = (upper_row[x] + lower_row[x] + current_row[x - 1] + current_row[x + 1]) / 4;
    }
  }
  void relax_interior(int step) { relax_rows(step, 2, row_count - 1); }
  void relax_boundary(int step) {
    relax_rows(step, 1, 1);
    relax_rows(step, row_count, row_count);
  }

  /// Returns the four transfers of the halo exchange of `step`.
  std::array<mpi::persistent_request, 4> make_halo_requests(const mpi::communicator& world,
                                                            int step) {
    using request = mpi::persistent_request;
    return {request::receive(world, get_row(step, 0), upper_neighbor, mpi::tag{0}),
            request::receive(world, get_row(step, row_count + 1), lower_neighbor, mpi::tag{0}),
            request::send(world, get_row(step, 1), upper_neighbor, mpi::tag{0}),
            request::send(world, get_row(step, row_count), lower_neighbor, mpi::tag{0})};
  }

  std::size_t width;
  int first_row;
  int row_count;
  int upper_neighbor;
  int lower_neighbor;
  std::array<std::vector<double>, 2> grids;
};

asio::awaitable<void> solve(mpi::communicator world, row_block& local_block, int step_count) {
  std::array halos{mpi::request_group{world}, mpi::request_group{world}};
  for (auto& request : local_block.make_halo_requests(world, 0)) halos[0].add(std::move(request));
  for (auto& request : local_block.make_halo_requests(world, 1)) halos[1].add(std::move(request));
  for (int step = 0; step < step_count; ++step) {
    const mpi::request_group& halo = halos[static_cast<std::size_t>(step % 2)];
    halo.start();
    local_block.relax_interior(step);
    co_await halo.async_wait_all(asio::use_awaitable);
    local_block.relax_boundary(step);
  }
  co_await world.async_barrier(asio::use_awaitable);
}

void solve_with_plain_mpi(const mpi::communicator& world, row_block& local_block, int step_count) {
  const std::array halos{local_block.make_halo_requests(world, 0),
                         local_block.make_halo_requests(world, 1)};
  for (int step = 0; step < step_count; ++step) {
    std::array<MPI_Request, 4> requests{};
    std::ranges::transform(halos[static_cast<std::size_t>(step % 2)], requests.begin(),
                           &mpi::persistent_request::native_handle);
    MPI_Startall(4, requests.data());
    local_block.relax_interior(step);
    MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
    local_block.relax_boundary(step);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

bool matches_serial_run(row_block& local_block, int grid_size, int step_count) {
  row_block full_grid{grid_size, 0, 1};
  for (int step = 0; step < step_count; ++step) full_grid.relax_rows(step, 1, grid_size);
  int is_equal = 1;
  for (int y = 1; y <= local_block.row_count; ++y)
    is_equal &= std::ranges::equal(local_block.get_row(step_count, y),
                                   full_grid.get_row(step_count, local_block.first_row + y))
                    ? 1
                    : 0;
  MPI_Allreduce(MPI_IN_PLACE, &is_equal, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  return is_equal != 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const mpi::environment env{argc, argv};
  asio::io_context io;
  const mpi::communicator world{io.get_executor(), MPI_COMM_WORLD};
  int grid_size = 1000;
  int step_count = 200;
  if ((argc > 1 && !boost::conversion::try_lexical_convert(argv[1], grid_size)) ||
      (argc > 2 && !boost::conversion::try_lexical_convert(argv[2], step_count)) ||
      grid_size < world.size() + 2 || grid_size > 20000 || step_count < 1) {
    throw std::invalid_argument(
        "usage: doze_solver [SIDE [STEPS]], with SIDE from ranks + 2 to 20000");
  }

  // The two versions alternate, and the median time of each is reported.
  std::array<std::array<double, 5>, 2> seconds{};
  row_block local_block{grid_size, world.rank(), world.size()};
  for (std::size_t repetition = 0; repetition < 10; ++repetition) {
    local_block = {grid_size, world.rank(), world.size()};
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    if (repetition % 2 == 0) {
      solve_with_plain_mpi(world, local_block, step_count);
    } else {
      asio::co_spawn(io, solve(world, local_block, step_count),
                     [](const std::exception_ptr& error) {
                       if (error) std::rethrow_exception(error);
                     });
      io.restart();
      io.run();
    }
    seconds[repetition % 2][repetition / 2] = MPI_Wtime() - start;
  }
  if (!matches_serial_run(local_block, grid_size, step_count))
    throw std::runtime_error("the result differs from the serial run");
  for (auto& times : seconds) std::ranges::sort(times);
  if (world.rank() == 0) {
    std::print("solver on {} ranks matches the serial run: doze {:g} s, plain MPI {:g} s\n",
               world.size(), seconds[1][2], seconds[0][2]);
  }
} catch (const std::exception& error) {
  std::print(stderr, "{}\n", error.what());
  return 1;
}
