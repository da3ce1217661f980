// Steps that run one collective, or several nonblocking ones at a time.
#include <array>

#include "steps.hpp"

namespace generated {
namespace {

constexpr int max_block_element_count = 140'000;

enum collective_flag : std::uint8_t {
  sends_blocks = 1,     ///< The send buffer has a block for each peer.
  receives_blocks = 2,  ///< The receive buffer has a block for each peer.
  has_varying_counts = 4,
  has_root = 8,
  is_reduction = 16,
  allows_in_place = 32,
};

struct collective_traits {
  const char* name;
  int flags;
};

/// In the order of collective_kind.
constexpr std::array<collective_traits, 22> collective_table{{
    {"barrier", 0},
    {"bcast", has_root},
    {"gather", has_root | receives_blocks | allows_in_place},
    {"gatherv", has_root | receives_blocks | has_varying_counts | allows_in_place},
    {"scatter", has_root | sends_blocks},
    {"scatterv", has_root | sends_blocks | has_varying_counts},
    {"allgather", receives_blocks | allows_in_place},
    {"allgatherv", receives_blocks | has_varying_counts | allows_in_place},
    {"alltoall", sends_blocks | receives_blocks | allows_in_place},
    {"alltoallv", sends_blocks | receives_blocks | has_varying_counts},
    {"alltoallw", sends_blocks | receives_blocks | has_varying_counts},
    {"reduce", is_reduction | has_root | allows_in_place},
    {"allreduce", is_reduction | allows_in_place},
    {"reduce_scatter_block", is_reduction | sends_blocks},
    {"reduce_scatter", is_reduction | sends_blocks | has_varying_counts},
    {"scan", is_reduction | allows_in_place},
    {"exscan", is_reduction},
    {"neighbor_allgather", receives_blocks},
    {"neighbor_allgatherv", receives_blocks | has_varying_counts},
    {"neighbor_alltoall", sends_blocks | receives_blocks},
    {"neighbor_alltoallv", sends_blocks | receives_blocks | has_varying_counts},
    {"neighbor_alltoallw", sends_blocks | receives_blocks | has_varying_counts},
}};

/// The parameters of a collective that all ranks agree on.
struct collective_plan {
  [[nodiscard]] const collective_traits& get_traits() const {
    return collective_table.at(static_cast<std::size_t>(kind));
  }
  [[nodiscard]] bool has_flag(collective_flag flag) const {
    return (get_traits().flags & flag) != 0;
  }

  /// The size of the block that `source` sends to `destination`.
  [[nodiscard]] int get_block_size(int source, int destination) const {
    if (!has_flag(has_varying_counts)) return element_count;
    const auto source_key = static_cast<unsigned>(has_flag(receives_blocks) ? source : 0);
    const auto destination_key = static_cast<unsigned>(has_flag(sends_blocks) ? destination : 0);
    random_stream random{combine_hashes(combine_hashes(count_seed, source_key), destination_key)};
    if (element_count == 0 || random.draw_one_in(4)) return 0;
    return random.draw_one_in(2) ? element_count : draw_element_count(random, element_count);
  }

  const communicator* comm = nullptr;
  collective_kind kind = collective_kind::barrier;
  int root = 0;
  int element_count = 0;
  std::uint64_t count_seed = 0;
  MPI_Op op = MPI_OP_NULL;
  bool is_in_place = false;
  bool is_blocking = false;
};

MPI_Op get_noncommutative_op() {
  static MPI_Op op = [] {
    MPI_Op created = MPI_OP_NULL;
    MPI_Op_create(compose_affine_maps, 0, &created);
    return created;
  }();
  return op;
}

collective_kind draw_collective_kind(random_stream& random, const communicator& comm) {
  using enum collective_kind;
  if (comm.has_topology() && !random.draw_one_in(3)) {
    const bool allows_alltoallw =
        comm.sources == comm.destinations || !get_mpi_defects().breaks_asymmetric_alltoallw;
    const collective_kind last = allows_alltoallw ? neighbor_alltoallw : neighbor_alltoallv;
    return static_cast<collective_kind>(
        random.draw_integer(static_cast<int>(neighbor_allgather), static_cast<int>(last)));
  }
  if (random.draw_one_in(4)) return random.draw_element(std::array{barrier, bcast, allreduce});
  return random.draw_enumerator(comm.is_inter() ? allreduce : exscan);
}

collective_plan draw_collective_plan(random_stream& random, const communicator& comm) {
  collective_plan plan{&comm, draw_collective_kind(random, comm)};
  if (plan.kind == collective_kind::bcast && comm.is_inter() &&
      get_mpi_defects().breaks_intercommunicator_bcast) {
    plan.kind = collective_kind::scatter;
  }
  plan.root = random.draw_element(comm.get_members());
  plan.element_count = draw_element_count(random, max_block_element_count);
  plan.count_seed = random.draw_bits();
  plan.op = random.draw_element(std::array<MPI_Op, 4>{
      MPI_SUM, MPI_BXOR, MPI_PROD,
      get_mpi_defects().breaks_noncommutative_ops ? MPI_BAND : get_noncommutative_op()});
  plan.is_in_place = plan.has_flag(allows_in_place) && !comm.is_inter() && random.draw_one_in(4);
  if (plan.is_in_place && plan.kind == collective_kind::reduce &&
      get_mpi_defects().breaks_in_place_reduce) {
    plan.root = comm.first_group.front();
  }
  plan.is_blocking = random.draw_one_in(2);
  return plan;
}

collective_buffer make_collective_buffer(interpreter& self, const collective_plan& plan,
                                         const std::vector<int>& counts) {
  const bool needs_contiguous_type =
      plan.has_flag(is_reduction) ||
      (plan.kind == collective_kind::allgatherv && get_mpi_defects().breaks_strided_allgatherv);
  const bool is_strided = !needs_contiguous_type && self.local.draw_one_in(4);
  const int extent = static_cast<int>(sizeof(unsigned)) * (is_strided ? 2 : 1);
  collective_buffer result;
  int total_count = 0;
  for (const int count : counts) {
    result.displacements.push_back(total_count);
    result.byte_displacements.push_back(total_count * extent);
    result.address_displacements.push_back(MPI_Aint{total_count} * extent);
    total_count += count;
  }
  static_cast<buffer&>(result) =
      self.make_buffer(total_count, is_strided ? layout_kind::resized : layout_kind::contiguous);
  result.block_count = plan.element_count;
  result.counts = counts;
  result.types.assign(counts.size(), result.type);
  // Open MPI rejects null arrays, even from a rank that has no neighbors.
  result.counts.reserve(1);
  result.displacements.reserve(1);
  result.address_displacements.reserve(1);
  result.types.reserve(1);
  return result;
}

int get_root_argument(const collective_plan& plan, int rank) {
  const communicator& comm = *plan.comm;
  if (contains_rank(comm.get_peers(rank), plan.root)) return comm.get_rank(plan.root);
  return rank == plan.root ? MPI_ROOT : MPI_PROC_NULL;
}

const collective_call& add_collective_call(interpreter& self, const collective_plan& plan) {
  const communicator& comm = *plan.comm;
  const bool is_neighborhood = plan.kind >= collective_kind::neighbor_allgather;
  const rank_list& peers = comm.get_peers(self.rank);
  const rank_list& destinations = is_neighborhood ? comm.destinations.at(self.rank) : peers;
  const rank_list& sources = is_neighborhood ? comm.sources.at(self.rank) : peers;
  std::vector<int> send_counts;
  for (const int peer : plan.has_flag(sends_blocks) ? destinations : rank_list{self.rank}) {
    send_counts.push_back(plan.get_block_size(self.rank, peer));
  }
  std::vector<int> receive_counts;
  for (const int peer : plan.has_flag(receives_blocks) ? sources : rank_list{self.rank}) {
    receive_counts.push_back(plan.get_block_size(peer, self.rank));
  }
  return self.collective_calls.emplace_back(collective_call{
      .kind = plan.kind,
      .comm = comm.handle,
      .root = get_root_argument(plan, self.rank),
      .op = plan.op,
      .is_in_place = plan.is_in_place && (!plan.has_flag(has_root) || self.rank == plan.root),
      .send = make_collective_buffer(self, plan, send_counts),
      .receive = make_collective_buffer(self, plan, receive_counts)});
}

bool is_result_defined(const collective_plan& plan, int rank) {
  if (plan.kind == collective_kind::exscan) return plan.comm->get_rank(rank) != 0;
  return plan.kind != collective_kind::reduce || rank == plan.root;
}

operation* start_collective(interpreter& self, const collective_plan& plan) {
  const collective_call& call = add_collective_call(self, plan);
  operation& op = self.add_operation(plan.get_traits().name);
  if (is_result_defined(plan, self.rank)) {
    op.hash_result = [&call](const operation&) { return hash_buffer(call.receive); };
  }
  // doze's collectives are nonblocking ones, which do not match another rank's blocking call.
  if (plan.is_blocking) {
    call_collective(call, nullptr);
    op.is_complete = true;
  } else if ((!call.is_in_place || call.kind == collective_kind::allreduce) &&
             self.should_use_async()) {
    self.async->start_collective(call, op);
  } else {
    call_collective(call, &op.request);
  }
  return &op;
}

}  // namespace

void run_collectives(interpreter& self) {
  const int plan_count = self.shared.draw_one_in(4) ? self.shared.draw_integer(2, 4) : 1;
  std::vector<collective_plan> plans;
  rank_list ranks;
  std::string description;
  while (std::ssize(plans) < plan_count) {
    const communicator& comm = self.draw_communicator([](const communicator&) { return true; });
    collective_plan& plan = plans.emplace_back(draw_collective_plan(self.shared, comm));
    if (std::ssize(plans) < plan_count) plan.is_blocking = false;
    for (const int member : comm.get_members()) {
      if (!contains_rank(ranks, member)) ranks.push_back(member);
    }
    description += std::format(
        "{}{}{}{} of {} words{} on {}", description.empty() ? "" : ", ",
        plan.is_in_place ? "in-place " : "", plan.is_blocking ? "" : "i", plan.get_traits().name,
        plan.element_count, plan.has_flag(has_root) ? std::format(" with root {}", plan.root) : "",
        comm.name);
  }
  if (!self.enter_step(ranks, description)) return;
  operation_list operations;
  for (const collective_plan& plan : plans) {
    if (plan.comm->handle != MPI_COMM_NULL) operations.push_back(start_collective(self, plan));
  }
  self.wait_or_defer(self.local.draw_permutation(operations));
}

}  // namespace generated
