#include "mpi/progress/comm_info.hpp"

#include <experimental/scope>
#include <numeric>

namespace doze::detail {
namespace {

/// Returns the world ranks of the local or remote group; or nothing for MPI_COMM_WORLD's group.
std::vector<int> get_world_ranks(MPI_Comm comm, bool is_remote) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  is_remote ? MPI_Comm_remote_group(comm, &group) : MPI_Comm_group(comm, &group);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  const std::experimental::scope_exit free_groups{[&] {
    MPI_Group_free(&group);
    MPI_Group_free(&world);
  }};
  // MPI_Comm_compare would refuse a communicator of an MPI session.
  int comparison = MPI_UNEQUAL;
  MPI_Group_compare(group, world, &comparison);
  if (comparison == MPI_IDENT) return {};
  int size = 0;
  MPI_Group_size(group, &size);
  std::vector<int> ranks(static_cast<std::size_t>(size));
  std::ranges::iota(ranks, 0);
  std::vector<int> world_ranks(ranks.size());
  MPI_Group_translate_ranks(group, size, ranks.data(), world, world_ranks.data());
  return world_ranks;
}

void query_topology(comm_info& info) {
  int topology = MPI_UNDEFINED;
  int is_weighted = 0;
  MPI_Topo_test(info.handle, &topology);
  if (topology == MPI_CART) {
    MPI_Cartdim_get(info.handle, &info.in_degree);
    info.out_degree = info.in_degree *= 2;
  } else if (topology == MPI_GRAPH) {
    MPI_Graph_neighbors_count(info.handle, info.rank, &info.in_degree);
    info.out_degree = info.in_degree;
  } else if (topology == MPI_DIST_GRAPH) {
    MPI_Dist_graph_neighbors_count(info.handle, &info.in_degree, &info.out_degree, &is_weighted);
  }
}

}  // namespace

std::shared_ptr<const comm_info> query_communicator(MPI_Comm comm) {
  auto info = std::make_shared<comm_info>();
  info->handle = comm;
  MPI_Comm_rank(comm, &info->rank);
  MPI_Comm_size(comm, &info->size);
  info->peer_count = info->size;
  int is_inter = 0;
  MPI_Comm_test_inter(comm, &is_inter);
  info->is_inter = is_inter != 0;
  std::vector<int> peers = get_world_ranks(comm, info->is_inter);
  std::vector<int> members = peers;
  if (info->is_inter) {
    MPI_Comm_remote_size(comm, &info->peer_count);
    std::vector<int> local_ranks = get_world_ranks(comm, false);
    if (local_ranks.empty()) {
      local_ranks.resize(static_cast<std::size_t>(info->size));
      std::ranges::iota(local_ranks, 0);
    }
    members.append_range(local_ranks);
  } else {
    query_topology(*info);
  }
  info->group = std::make_shared<rank_group>(std::move(peers), std::move(members), info->is_inter);
  return info;
}

}  // namespace doze::detail
