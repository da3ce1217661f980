// Steps that create communicators: duplicates, overlapping subsets, topologies, intercommunicators.
#include <array>

#include "steps.hpp"

namespace generated {
namespace {

/// Adds a communicator that the step creates. Only its members will set its handle.
communicator& add_communicator(interpreter& self, const char* kind, const rank_list& first_group,
                               const rank_list& second_group = {}) {
  std::string name = std::format("{}#{}{}", kind, self.step_index, first_group);
  if (!second_group.empty()) name += std::format("{}", second_group);
  return self.communicators.emplace_back(name, MPI_COMM_NULL, first_group, second_group);
}

bool enter_creation(interpreter& self, const char* call_name, const communicator& parent,
                    const rank_list& ranks) {
  if (!self.enter_step(ranks, std::format("{} of {}", call_name, parent.name))) return false;
  set_current_call(call_name);
  return true;
}

void create_duplicate(interpreter& self) {
  const communicator& parent = self.draw_communicator(has_several_members);
  const bool is_blocking = self.shared.draw_one_in(2);
  communicator& created = add_communicator(self, "dup", parent.first_group, parent.second_group);
  created.sources = parent.sources;
  created.destinations = parent.destinations;
  if (!enter_creation(self, is_blocking ? "MPI_Comm_dup" : "MPI_Comm_idup", parent,
                      parent.get_members())) {
    return;
  }
  if (is_blocking) {
    MPI_Comm_dup(parent.handle, &created.handle);
    return;
  }
  operation& op = self.add_operation("MPI_Comm_idup");
  if (self.should_use_async()) {
    created.handle = self.async->duplicate_communicator(parent.handle);
    op.is_complete = true;
  } else {
    MPI_Comm_idup(parent.handle, &created.handle, &op.request);
  }
  self.wait_for({&op});
}

/// Splits a random intracommunicator in two, and returns it. The parts are the last two entries.
const communicator& split_in_two(interpreter& self) {
  const communicator& parent = self.draw_communicator(is_intra_with_several_members);
  const rank_list order = self.shared.draw_permutation(parent.first_group);
  const auto middle = order.end() - self.shared.draw_integer(1, static_cast<int>(order.size()) / 2);
  // Every member must call async_split if one does.
  const bool uses_async_api = self.shared.draw_one_in(2) && self.async;
  communicator& first = add_communicator(self, "split", {order.begin(), middle});
  communicator& second = add_communicator(self, "split", {middle, order.end()});
  if (!enter_creation(self, "MPI_Comm_split", parent, parent.first_group)) return parent;
  const int color = contains_rank(first.first_group, self.rank) ? 0 : 1;
  communicator& own = color == 0 ? first : second;
  if (uses_async_api) {
    own.handle = self.async->split_communicator(parent.handle, color, own.get_rank(self.rank));
  } else {
    MPI_Comm_split(parent.handle, color, own.get_rank(self.rank), &own.handle);
  }
  return parent;
}

void create_split(interpreter& self) { split_in_two(self); }

void create_subset(interpreter& self) {
  const communicator& parent = self.draw_communicator(is_intra_with_several_members);
  rank_list ranks = self.shared.draw_permutation(parent.first_group);
  ranks.resize(
      static_cast<std::size_t>(self.shared.draw_integer(2, static_cast<int>(ranks.size()))));
  const bool involves_parent = self.shared.draw_one_in(2);
  communicator& created = add_communicator(self, "subset", ranks);
  if (!enter_creation(self, involves_parent ? "MPI_Comm_create" : "MPI_Comm_create_group", parent,
                      involves_parent ? parent.first_group : ranks)) {
    return;
  }
  MPI_Group group = make_group(parent, ranks);
  if (involves_parent) {
    MPI_Comm_create(parent.handle, group, &created.handle);
  } else {
    MPI_Comm_create_group(parent.handle, group, self.get_tag(tag_purpose::data), &created.handle);
  }
  MPI_Group_free(&group);
}

void create_intercommunicator(interpreter& self) {
  const bool is_merged = self.shared.draw_one_in(3);
  const communicator& parent = split_in_two(self);
  const communicator& first = self.communicators.end()[-2];
  const communicator& second = self.communicators.back();
  communicator& inter = add_communicator(self, "inter", first.first_group, second.first_group);
  communicator* merged =
      is_merged ? &add_communicator(self, "merge", inter.get_members()) : nullptr;
  if (!enter_creation(self, "MPI_Intercomm_create", parent, parent.first_group)) return;
  const bool is_in_first = first.handle != MPI_COMM_NULL;
  MPI_Intercomm_create((is_in_first ? first : second).handle, 0, parent.handle,
                       parent.get_rank(inter.get_peers(self.rank).front()),
                       self.get_tag(tag_purpose::data), &inter.handle);
  if (merged == nullptr) return;
  enter_creation(self, "MPI_Intercomm_merge", inter, parent.first_group);
  MPI_Intercomm_merge(inter.handle, is_in_first ? 0 : 1, &merged->handle);
}

void create_cartesian(interpreter& self) {
  const communicator& parent = self.draw_communicator(is_intra_with_several_members);
  const rank_list& ranks = parent.first_group;
  const int size = static_cast<int>(ranks.size());
  // Before MPI 4.0, the order of two blocks from the same neighbor is not specified.
  const int is_periodic = size > 2 && self.shared.draw_one_in(2) ? 1 : 0;
  communicator& created = add_communicator(self, is_periodic != 0 ? "ring" : "line", ranks);
  for (const int member : ranks) {
    for (const int index : {parent.get_rank(member) - 1, parent.get_rank(member) + 1}) {
      const bool exists = is_periodic != 0 || (index >= 0 && index < size);
      created.sources[member].push_back(
          exists ? ranks[static_cast<std::size_t>((index + size) % size)] : MPI_PROC_NULL);
    }
  }
  created.destinations = created.sources;
  if (!enter_creation(self, "MPI_Cart_create", parent, ranks)) return;
  MPI_Cart_create(parent.handle, 1, &size, &is_periodic, 0, &created.handle);
}

void create_graph(interpreter& self) {
  // Open MPI 5.0 can fail a graph's collectives if the graph descends from another topology.
  const communicator& parent = self.communicators.front();
  communicator& created = add_communicator(self, "graph", parent.first_group);
  for (const int member : parent.first_group) created.sources[member] = {};
  created.destinations = created.sources;
  for (const int source : parent.first_group) {
    for (const int destination : parent.first_group) {
      if (source == destination || self.shared.draw_one_in(2)) continue;
      created.destinations[source].push_back(destination);
      created.sources[destination].push_back(source);
    }
  }
  if (!enter_creation(self, "MPI_Dist_graph_create_adjacent", parent, parent.first_group)) return;
  std::vector<int> sources = created.sources[self.rank];
  std::vector<int> destinations = created.destinations[self.rank];
  for (int& rank : sources) rank = parent.get_rank(rank);
  for (int& rank : destinations) rank = parent.get_rank(rank);
  const std::vector<int> weights(parent.first_group.size(), 1);
  MPI_Dist_graph_create_adjacent(parent.handle, static_cast<int>(sources.size()), sources.data(),
                                 weights.data(), static_cast<int>(destinations.size()),
                                 destinations.data(), weights.data(), MPI_INFO_NULL, 0,
                                 &created.handle);
}

/// Exchanges a token with each rank, which follows that rank's acknowledgments of earlier sends.
void wait_for_acknowledgments(interpreter& self) {
  const communicator& world = self.communicators.front();
  const int tag = self.get_tag(tag_purpose::token);
  set_current_step("end: exchange tokens with all ranks");
  for (const int peer : world.first_group) {
    MPI_Sendrecv(nullptr, 0, MPI_BYTE, peer, tag, nullptr, 0, MPI_BYTE, peer, tag, world.handle,
                 MPI_STATUS_IGNORE);
  }
}

}  // namespace

MPI_Group make_group(const communicator& comm, const rank_list& ranks) {
  std::vector<int> indices = ranks;
  for (int& index : indices) index = comm.get_rank(index);
  MPI_Group whole = MPI_GROUP_NULL;
  MPI_Group subset = MPI_GROUP_NULL;
  MPI_Comm_group(comm.handle, &whole);
  MPI_Group_incl(whole, static_cast<int>(indices.size()), indices.data(), &subset);
  MPI_Group_free(&whole);
  return subset;
}

void create_communicator(interpreter& self) {
  constexpr std::array constructors{create_duplicate, create_split, create_subset,
                                    create_subset,    create_graph, create_intercommunicator,
                                    create_cartesian};
  self.shared.draw_element(constructors)(self);
}

void free_communicators(interpreter& self) {
  if (get_mpi_defects().breaks_early_comm_free) wait_for_acknowledgments(self);
  for (; self.communicators.size() > 1; self.communicators.pop_back()) {
    communicator& comm = self.communicators.back();
    if (comm.handle == MPI_COMM_NULL) continue;
    set_current_step(std::format("end: free {}", comm.name));
    set_current_call("MPI_Comm_free");
    if (self.async) {
      self.async->free_communicator(comm.handle);
    } else {
      MPI_Comm_free(&comm.handle);
    }
  }
}

}  // namespace generated
