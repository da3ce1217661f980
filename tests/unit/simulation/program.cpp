// Every rank executes its part of one global sequence of steps, so no program can deadlock.
#include "unit/simulation/program.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <sstream>
#include <utility>

namespace doze::simulation {
namespace {

using detail::collective_dependency;
using detail::operation_type;
using detail::shared_operation;

class program_generator {
 public:
  program_generator(random_source& random, int rank_count)
      : random_(random), rank_count_(rank_count) {
    program_.instructions.resize(static_cast<std::size_t>(rank_count));
    std::vector<int> world(static_cast<std::size_t>(rank_count));
    std::ranges::iota(world, 0);
    program_.communicators = {world, world};
    for (int i = 0; i < 2; ++i) {
      std::vector<int> members = world;
      while (members.size() > 2 && random_.draw_flag(70)) {
        members.erase(members.begin() + random_.draw_integer(0, get_size(members) - 1));
      }
      program_.communicators.push_back(members);
    }
  }

  program generate(int step_count) && {
    for (int i = 0; i < step_count; ++i) add_step();
    append_deferred();
    for (int rank = 0; rank < rank_count_; ++rank) append(rank, {instruction_type::wait_all});
    add_unmatched_calls();
    return std::move(program_);
  }

 private:
  static int get_size(const std::vector<int>& list) { return static_cast<int>(list.size()); }
  int draw_rank() { return random_.draw_integer(0, rank_count_ - 1); }
  int draw_peer(int rank) {
    return (rank + random_.draw_integer(1, rank_count_ - 1)) % rank_count_;
  }
  transfer_protocol draw_protocol() {
    return static_cast<transfer_protocol>(random_.draw_integer(0, 3));
  }
  instruction_type draw_call_type() {
    return random_.draw_flag(75) ? instruction_type::call : instruction_type::start;
  }

  void append(int rank, instruction next) {
    program_.instructions[static_cast<std::size_t>(rank)].push_back(std::move(next));
  }
  void append_deferred() {
    for (auto& [rank, next] : std::exchange(deferred_, {})) append(rank, std::move(next));
  }

  void add_step() {
    const int rank = draw_rank();
    switch (random_.draw_integer(0, 11)) {
      case 0:
      case 1:
      case 2: return add_message(rank, draw_peer(rank), draw_protocol());
      case 3: return add_burst(rank, draw_peer(rank));
      case 4:
      case 5:
      case 6: return add_collective();
      case 7: return add_gathers();
      case 8: return add_access(rank, draw_peer(rank));
      case 9: append_deferred(); return append(rank, {instruction_type::wait_all});
      default:
        // From 16 us to 65 ms, which is longer than each of the protocol's own delays.
        append(rank,
               {.type = instruction_type::compute,
                .compute_time = std::chrono::microseconds{16 << random_.draw_integer(0, 12)}});
    }
  }

  instruction make_transfer(transfer_type type, int peer, int tag, transfer_protocol protocol) {
    constexpr std::array operation_types{operation_type::send, operation_type::receive,
                                         operation_type::one_sided};
    const bool is_wildcard = type == transfer_type::receive && random_.draw_flag(25);
    return {.type = draw_call_type(),
            .operation = {.type = operation_types[std::to_underlying(type)],
                          .peer = is_wildcard ? shared_operation::any_member : peer},
            .rounds = {{{type, peer, tag, protocol}}}};
  }

  void add_message(int source, int destination, transfer_protocol protocol,
                   bool defers_receive = false) {
    const int tag = next_tag_++;
    append(source, make_transfer(transfer_type::send, destination, tag, protocol));
    instruction receive = make_transfer(transfer_type::receive, source, tag, protocol);
    if (defers_receive) {
      deferred_.emplace_back(destination, std::move(receive));
    } else {
      append(destination, std::move(receive));
    }
  }

  /// Small messages, which the destination may receive only after later steps.
  void add_burst(int source, int destination) {
    const bool defers_receives = random_.draw_flag(60);
    const auto protocol =
        random_.draw_flag(75) ? transfer_protocol::eager : transfer_protocol::buffered;
    for (int count = random_.draw_integer(1, 8); count > 0; --count) {
      add_message(source, destination, protocol, defers_receives);
    }
  }

  void add_access(int origin, int target) {
    instruction access = make_transfer(transfer_type::get, target, 0, draw_protocol());
    if (random_.draw_flag(25)) access.operation.peer = shared_operation::any_member;  // flush_all
    append(origin, std::move(access));
  }

  /// Returns the part of the member at `index`, counted from the root, in a tree with `arity`.
  static schedule make_tree(const std::vector<int>& members, int index, int arity, int first_tag,
                            transfer_protocol protocol, bool is_toward_root) {
    using enum transfer_type;
    const auto get_member = [&](int i) { return members[static_cast<std::size_t>(i)]; };
    schedule rounds(2);
    if (index != 0) {
      rounds[0].push_back({is_toward_root ? send : receive, get_member((index - 1) / arity),
                           first_tag + index, protocol});
    }
    for (int child = index * arity + 1; child <= (index + 1) * arity && child < get_size(members);
         ++child) {
      rounds[1].push_back(
          {is_toward_root ? receive : send, get_member(child), first_tag + child, protocol});
    }
    if (is_toward_root) std::ranges::reverse(rounds);
    return rounds;
  }

  /// Returns each member's instruction, with the root's first. `none` is a reduction, `root` a
  /// broadcast, and the other dependencies are both in sequence.
  std::vector<std::pair<int, instruction>> make_collective(std::size_t communicator_index,
                                                           collective_dependency dependency,
                                                           int root_index, int arity,
                                                           transfer_protocol protocol) {
    std::vector<int> members = program_.communicators[communicator_index];
    std::ranges::rotate(members, members.begin() + root_index % get_size(members));
    const int tag = std::exchange(next_tag_, next_tag_ + 2 * rank_count_);
    std::vector<std::pair<int, instruction>> parts;
    for (int index = 0; const int member : members) {
      instruction part{draw_call_type(),
                       {operation_type::collective, dependency, members[0]},
                       communicator_index};
      if (dependency != collective_dependency::root) {
        part.rounds = make_tree(members, index, arity, tag, protocol, true);
      }
      if (dependency != collective_dependency::none) {
        part.rounds.append_range(
            make_tree(members, index, arity, tag + rank_count_, protocol, false));
      }
      parts.emplace_back(member, std::move(part));
      ++index;
    }
    return parts;
  }

  std::size_t draw_communicator() { return static_cast<std::size_t>(random_.draw_integer(0, 3)); }

  void add_collective() {
    append_deferred();
    const auto dependency = static_cast<collective_dependency>(random_.draw_integer(0, 3));
    const auto protocol = random_.draw_flag(70)   ? transfer_protocol::eager
                          : random_.draw_flag(50) ? transfer_protocol::single_copy
                                                  : transfer_protocol::pipelined;
    const std::size_t communicator_index = draw_communicator();
    const int root_index = draw_rank();
    const int arity = random_.draw_integer(1, 3);
    auto parts = make_collective(communicator_index, dependency, root_index, arity, protocol);
    if (communicator_index > 1 || random_.draw_flag(70)) {
      for (auto& [member, part] : parts) append(member, std::move(part));
      return;
    }
    // Each member starts this and one on the duplicate communicator, in its own order.
    const auto other_dependency = static_cast<collective_dependency>(random_.draw_integer(0, 3));
    for (auto& other :
         make_collective(1 - communicator_index, other_dependency, draw_rank(), arity, protocol)) {
      parts.insert(random_.draw_flag(50) ? parts.begin() : parts.end(), std::move(other));
    }
    for (auto& [member, part] : parts) {
      part.type = instruction_type::start;
      append(member, std::move(part));
    }
  }

  /// Small gathers, which their root enters only after later steps.
  void add_gathers() {
    append_deferred();
    const std::size_t communicator_index = draw_communicator();
    const int root_index = draw_rank();
    for (int count = random_.draw_integer(1, 6); count > 0; --count) {
      auto parts = make_collective(communicator_index, collective_dependency::none, root_index,
                                   rank_count_, transfer_protocol::eager);
      deferred_.push_back(std::move(parts[0]));
      for (std::size_t i = 1; i < parts.size(); ++i) append(parts[i].first, parts[i].second);
    }
  }

  /// Ends each rank in a receive, a large send or a collective that has no counterpart.
  void add_unmatched_calls() {
    const auto dependency =
        random_.draw_flag(50) ? collective_dependency::barrier : collective_dependency::none;
    for (int rank = 0; rank < rank_count_; ++rank) {
      const auto type = random_.draw_flag(70) ? transfer_type::receive : transfer_type::send;
      instruction last =
          make_transfer(type, draw_peer(rank), next_tag_++, transfer_protocol::single_copy);
      if (rank != 0 && type == transfer_type::receive && random_.draw_flag(40)) {
        last.operation = {operation_type::collective, dependency};
      }
      last.type = instruction_type::call;
      append(rank, std::move(last));
    }
  }

  random_source& random_;
  int rank_count_;
  int next_tag_ = 0;
  program program_;
  std::vector<std::pair<int, instruction>> deferred_;  // With the rank that executes each.
};

void print_instruction(std::ostream& output, const instruction& next) {
  if (next.type == instruction_type::wait_all) {
    output << "wait_all";
    return;
  }
  if (next.type == instruction_type::compute) {
    output << "compute " << next.compute_time.count() / 1000 << " us";
    return;
  }
  constexpr std::array dependency_names{"reduce", "broadcast", "allreduce", "barrier"};
  constexpr std::array transfer_names{"send", "receive", "get"};
  constexpr std::array protocol_names{"eager", "buffered", "single_copy", "pipelined"};
  if (next.type == instruction_type::start) output << "start ";
  if (next.operation.type == operation_type::collective) {
    output << dependency_names[std::to_underlying(next.operation.dependency)] << " on communicator "
           << next.communicator_index << ':';
  }
  if (next.operation.peer == shared_operation::any_member) output << " any_member";
  for (const std::vector<transfer>& round : next.rounds) {
    for (const transfer& step : round) {
      output << ' ' << transfer_names[std::to_underlying(step.type)] << '(' << step.peer << ", "
             << protocol_names[std::to_underlying(step.protocol)] << ')';
    }
  }
}

}  // namespace

program generate_program(random_source& random, int rank_count, int step_count) {
  return program_generator{random, rank_count}.generate(step_count);
}

std::string format_program(const program& job) {
  std::ostringstream output;
  for (int rank = 0; const std::vector<instruction>& instructions : job.instructions) {
    output << "rank " << rank++ << ':';
    for (int index = 0; const instruction& next : instructions) {
      output << " [" << index++ << "] ";
      print_instruction(output, next);
    }
    output << '\n';
  }
  return output.str();
}

}  // namespace doze::simulation
