#include "interpreter.hpp"

#include <algorithm>
#include <numeric>

#include "raw_wait.hpp"
#include "yield_timer.hpp"

namespace generated {

bool contains_rank(const rank_list& ranks, int rank) { return std::ranges::contains(ranks, rank); }

rank_list communicator::get_members() const {
  rank_list members = first_group;
  members.insert(members.end(), second_group.begin(), second_group.end());
  return members;
}

int communicator::get_rank(int world_rank) const {
  if (world_rank == MPI_PROC_NULL) return MPI_PROC_NULL;
  const rank_list& group = contains_rank(first_group, world_rank) ? first_group : second_group;
  return static_cast<int>(std::ranges::find(group, world_rank) - group.begin());
}

const rank_list& communicator::get_peers(int world_rank) const {
  return is_inter() && contains_rank(first_group, world_rank) ? second_group : first_group;
}

interpreter::interpreter(std::uint64_t program_seed, MPI_Comm base) : program_seed_(program_seed) {
  int rank_count = 0;
  MPI_Comm_size(base, &rank_count);
  MPI_Comm_rank(base, &rank);
  rank_list ranks(static_cast<std::size_t>(rank_count));
  std::ranges::iota(ranks, 0);
  communicators.push_back({"world", base, ranks});
}

void interpreter::prepare_step(int index) {
  step_index = index;
  shared = random_stream{combine_hashes(program_seed_, static_cast<unsigned>(index))};
  local = random_stream{combine_hashes(shared.draw_bits(), static_cast<unsigned>(rank))};
  async_choices_ = random_stream{local.draw_bits()};
  wait_for_deferred(index);
}

bool interpreter::enter_step(const rank_list& ranks, const std::string& description) {
  participants = ranks;
  if (!contains_rank(ranks, rank)) return false;
  set_current_step(std::format("step {}: {}", step_index, description));
  delay_randomly(std::max(5, 2 * static_cast<int>(ranks.size())));
  return true;
}

void interpreter::delay_randomly(int denominator) {
  if (!local.draw_one_in(denominator)) return;
  // The short delays end while a peer goes from spinning to sleeping.
  const int microseconds =
      local.draw_one_in(3) ? local.draw_integer(1, 300) : local.draw_integer(500, 3500);
  set_current_call("a delay");
  const scoped_yield_pause pause;
  std::this_thread::sleep_for(std::chrono::microseconds{microseconds});
}

bool interpreter::should_use_async() { return async && !async_choices_.draw_one_in(3); }

int interpreter::get_tag(tag_purpose purpose) const {
  return 4 * step_index + static_cast<int>(purpose);
}

const communicator& interpreter::draw_communicator(bool (*is_eligible)(const communicator&)) {
  std::vector<const communicator*> candidates;
  for (const communicator& comm : communicators) {
    if (is_eligible(comm)) candidates.push_back(&comm);
  }
  return *shared.draw_element(candidates);
}

buffer interpreter::make_buffer(int element_count, layout_kind kind) {
  return buffers.make_buffer(buffers.make_layout(element_count, kind), local.draw_bits());
}

operation& interpreter::add_operation(const char* name) {
  set_current_call(name);
  operation& op = operations_.emplace_back();
  op.name = name;
  op.step_index = step_index;
  return op;
}

void interpreter::wait_for(const operation_list& operations) {
  const wait_method method = local.draw_enumerator(wait_method::get_status);
  const bool adopts_requests = should_use_async();
  operation_list raw_operations;
  for (operation* op : operations) {
    if (op->is_async || op->is_complete) continue;
    if (adopts_requests) {
      op->name = "async_wait";
      async->start_wait(*op);
    } else {
      raw_operations.push_back(op);
    }
  }
  const auto wait_for_async_operations = [&] {
    for (const operation* op : operations) {
      if (op->is_async && !op->is_complete) async->wait_for(*op);
    }
  };
  if (should_use_async()) wait_for_async_operations();
  wait_for_requests(raw_operations, method);
  wait_for_async_operations();
  for (operation* op : operations) {
    if (op->is_persistent) MPI_Request_free(&op->request);
    if (op->hash_result) record_result(op->step_index, op->hash_result(*op));
  }
}

void interpreter::wait_or_defer(const operation_list& operations) {
  if (local.draw_one_in(4)) {
    for (operation* op : operations) deferred_.emplace(step_index + local.draw_integer(1, 5), op);
    return;
  }
  delay_randomly(16);
  wait_for(operations);
}

void interpreter::wait_for_deferred(int last_due_index) {
  operation_list due_operations;
  while (!deferred_.empty() && deferred_.begin()->first <= last_due_index) {
    due_operations.push_back(deferred_.extract(deferred_.begin()).mapped());
  }
  if (due_operations.empty()) return;
  set_current_step(std::format("before step {}: deferred wait, operation count {}", step_index,
                               due_operations.size()));
  wait_for(due_operations);
}

void interpreter::record_result(int index, std::uint64_t hash) {
  digest += combine_hashes(static_cast<unsigned>(index), hash);
  if (is_tracing_enabled()) print_trace(std::format("  result of step {}: {:016x}", index, hash));
}

}  // namespace generated
