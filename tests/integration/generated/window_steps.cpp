// Steps that create windows and run epochs of one-sided access.
//
// A rank's memory has a slot for each origin, which no other origin accesses, and then a common
// slot, to which all origins add. A slot has a segment for each access of an epoch, so accesses
// never conflict. Only values fetched from the common slot depend on timing: they are not recorded.
#include <array>

#include "steps.hpp"

namespace generated {
namespace {

constexpr int segment_count = 4;
/// Several MPIs accumulate one element at a time, which takes too long with more elements.
constexpr int max_accumulate_element_count = 4500;

bool is_passive(const window& target) { return target.mode >= synchronization::lock; }

std::string describe_window(const window& target) {
  constexpr std::array names{"fence", "post-start", "lock", "permanent lock_all"};
  return std::format("{} window on {}", names.at(static_cast<std::size_t>(target.mode)),
                     target.comm->name);
}

/// Runs `access`, which reads or writes this rank's memory, when no other rank accesses it.
template <class Access>
void access_own_memory(interpreter& self, const window& own, Access access) {
  const int rank = own.comm->get_rank(self.rank);
  if (own.mode == synchronization::lock) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, own.handle);
  if (own.mode == synchronization::permanent_lock_all) MPI_Win_sync(own.handle);
  access();
  if (own.mode == synchronization::permanent_lock_all) MPI_Win_sync(own.handle);
  if (own.mode == synchronization::lock) MPI_Win_unlock(rank, own.handle);
}

void create_window(interpreter& self) {
  window& created = self.windows.emplace_back();
  created.comm = &self.draw_communicator(is_intra_with_several_members);
  created.mode = self.shared.draw_enumerator(synchronization::permanent_lock_all);
  created.slot_word_count = self.shared.draw_element(std::array{1024, 40'000, 160'000});
  const bool is_permanent = created.mode == synchronization::permanent_lock_all;
  created.uses_async_api = is_permanent && self.async;
  const bool is_allocated =
      self.shared.draw_one_in(2) || is_permanent || get_mpi_defects().lacks_win_create;
  created.edge_seed = self.shared.draw_bits();
  const rank_list& ranks = created.comm->first_group;
  if (!self.enter_step(ranks, std::format("{} a {}", is_allocated ? "allocate" : "create",
                                          describe_window(created)))) {
    return;
  }
  MPI_Comm comm = created.comm->handle;
  const int word_count = created.slot_word_count * static_cast<int>(ranks.size() + 1);
  const auto size = static_cast<std::size_t>(word_count);
  const auto byte_count = static_cast<MPI_Aint>(size * sizeof(unsigned));
  set_current_call("the window's constructor");
  if (created.uses_async_api) {
    created.handle = self.async->allocate_window(comm, size, created.memory);
  } else if (is_allocated) {
    unsigned* memory = nullptr;
    MPI_Win_allocate(byte_count, sizeof(unsigned), MPI_INFO_NULL, comm, static_cast<void*>(&memory),
                     &created.handle);
    created.memory = {memory, size};
    if (is_permanent) MPI_Win_lock_all(MPI_MODE_NOCHECK, created.handle);
  } else {
    created.memory = {self.make_buffer(word_count, layout_kind::contiguous).data, size};
    MPI_Win_create(created.memory.data(), byte_count, sizeof(unsigned), MPI_INFO_NULL, comm,
                   &created.handle);
  }
  access_own_memory(self, created, [&] { fill_words(created.memory, 0); });
  if (!is_passive(created)) return;
  if (self.async) self.async->set_progress_guard(true);
  set_current_call("MPI_Barrier");
  MPI_Barrier(comm);
}

/// Makes the request-based call if `request` is not null. Two kinds of access have none.
void call_access(const window_access& access, MPI_Request* request) {
  const auto invoke = [&](auto plain_call, auto request_call, auto... arguments) {
    if (request == nullptr) {
      plain_call(arguments..., access.window);
    } else {
      request_call(arguments..., access.window, request);
    }
  };
  const auto& [kind, handle, target, offset, shape, origin, result, comparand, op] = access;
  switch (kind) {
    using enum access_kind;
    case put:
      return invoke(MPI_Put, MPI_Rput, origin.data, origin.count, origin.type, target, offset,
                    shape.count, shape.type);
    case get:
      return invoke(MPI_Get, MPI_Rget, result.data, result.count, result.type, target, offset,
                    shape.count, shape.type);
    case accumulate:
      return invoke(MPI_Accumulate, MPI_Raccumulate, origin.data, origin.count, origin.type, target,
                    offset, shape.count, shape.type, op);
    case get_accumulate:
      return invoke(MPI_Get_accumulate, MPI_Rget_accumulate, origin.data, origin.count, origin.type,
                    result.data, result.count, result.type, target, offset, shape.count, shape.type,
                    op);
    case fetch_and_op:
      MPI_Fetch_and_op(origin.data, result.data, MPI_UNSIGNED, target, offset, op, handle);
      return;
    case compare_and_swap:
      MPI_Compare_and_swap(origin.data, comparand.data, result.data, MPI_UNSIGNED, target, offset,
                           handle);
      return;
  }
}

/// The accesses of one origin between two synchronization calls.
class access_batch {
 public:
  access_batch(interpreter& self, const window& accessed) : self_(self), window_(accessed) {}

  /// `target` is a rank in MPI_COMM_WORLD. Call this at most once for each target.
  void start_accesses(int target) {
    const int access_count = self_.local.draw_integer(1, segment_count);
    const int first_segment = self_.local.draw_integer(0, segment_count - 1);
    for (int i = 0; i < access_count; ++i) {
      start_access(draw_access(target, (first_segment + i) % segment_count));
    }
  }

  void wait_for_requests() { self_.wait_for(std::exchange(operations_, {})); }

  /// Call this after the synchronization call that completes the accesses.
  void record_results() {
    for (const buffer& result : std::exchange(results_, {})) {
      self_.record_result(self_.step_index, hash_buffer(result));
    }
  }

 private:
  window_access draw_access(int target, int segment) {
    using enum access_kind;
    random_stream& random = self_.local;
    const communicator& comm = *window_.comm;
    const access_kind kind = random.draw_one_in(4) ? random.draw_enumerator(accumulate)
                                                   : random.draw_enumerator(compare_and_swap);
    const bool is_atomic = kind >= accumulate;
    const bool is_single = kind == fetch_and_op || kind == compare_and_swap;
    const bool is_common = is_atomic && kind != compare_and_swap && random.draw_one_in(2);
    const int segment_size = window_.slot_word_count / segment_count;
    const int max_count =
        is_atomic ? std::min(segment_size / 2, max_accumulate_element_count) : segment_size / 2;
    const int element_count = is_single ? 1 : draw_element_count(random, max_count);
    const bool is_restricted = kind == get_accumulate && get_mpi_defects().breaks_get_accumulate;
    const bool is_contiguous = is_single || random.draw_one_in(2) ||
                               get_mpi_defects().breaks_strided_access || is_restricted;
    const auto draw_kind = [&] {
      return is_contiguous ? layout_kind::contiguous : draw_layout_kind(random);
    };
    const int slot =
        is_common ? static_cast<int>(comm.first_group.size()) : comm.get_rank(self_.rank);
    const MPI_Aint offset = slot * window_.slot_word_count + segment * segment_size;
    const window_access access{
        .kind = kind,
        .window = window_.handle,
        .target = comm.get_rank(target),
        .offset = offset,
        .target_layout = self_.buffers.make_layout(element_count, draw_kind()),
        .origin = self_.make_buffer(element_count, draw_kind()),
        .result = self_.make_buffer(element_count, draw_kind()),
        .comparand = self_.make_buffer(1, layout_kind::contiguous),
        .op = is_common
                  ? MPI_SUM
                  : random.draw_element(std::array<MPI_Op, 3>{MPI_SUM, MPI_BXOR, MPI_REPLACE})};
    // The comparison succeeds unless an earlier epoch has changed the word.
    *access.comparand.data = get_pattern_word(0, static_cast<std::size_t>(offset));
    if (!is_common && !is_restricted) results_.push_back(access.result);
    return access;
  }

  void start_access(const window_access& access) {
    constexpr std::array names{"a put",
                               "a get",
                               "an accumulate",
                               "a fetch_and_op",
                               "a get_accumulate",
                               "a compare_and_swap"};
    const bool uses_request = is_passive(window_) && self_.local.draw_one_in(2) &&
                              access.kind != access_kind::fetch_and_op &&
                              access.kind != access_kind::compare_and_swap;
    const bool is_contiguous = access.origin.type == MPI_UNSIGNED &&
                               access.result.type == MPI_UNSIGNED &&
                               access.target_layout.type == MPI_UNSIGNED;
    operation& op = self_.add_operation(names.at(static_cast<std::size_t>(access.kind)));
    if (window_.uses_async_api && is_contiguous && access.kind <= access_kind::fetch_and_op &&
        self_.should_use_async()) {
      self_.async->start_access(access, op);
    } else {
      call_access(access, uses_request ? &op.request : nullptr);
      op.is_complete = op.request == MPI_REQUEST_NULL;
    }
    operations_.push_back(&op);
  }

  interpreter& self_;
  const window& window_;
  operation_list operations_;
  std::vector<buffer> results_;
};

void run_fence_epoch(interpreter& self, const window& accessed, const rank_list& targets) {
  access_batch batch{self, accessed};
  set_current_call("the opening MPI_Win_fence");
  MPI_Win_fence(MPI_MODE_NOPRECEDE, accessed.handle);
  for (const int target : targets) batch.start_accesses(target);
  self.delay_randomly(8);
  set_current_call("the closing MPI_Win_fence");
  MPI_Win_fence(MPI_MODE_NOSUCCEED, accessed.handle);
  batch.record_results();
}

void run_post_start_epoch(interpreter& self, const window& accessed, const rank_list& targets,
                          const rank_list& origins) {
  if (!origins.empty()) {
    MPI_Group group = make_group(*accessed.comm, origins);
    set_current_call("MPI_Win_post");
    MPI_Win_post(group, 0, accessed.handle);
    MPI_Group_free(&group);
  }
  if (!targets.empty()) {
    access_batch batch{self, accessed};
    MPI_Group group = make_group(*accessed.comm, targets);
    set_current_call("MPI_Win_start");
    MPI_Win_start(group, 0, accessed.handle);
    for (const int target : targets) batch.start_accesses(target);
    self.delay_randomly(8);
    set_current_call("MPI_Win_complete");
    MPI_Win_complete(accessed.handle);
    MPI_Group_free(&group);
    batch.record_results();
  }
  if (origins.empty()) return;
  if (!self.local.draw_one_in(3)) {
    set_current_call("MPI_Win_wait");
    MPI_Win_wait(accessed.handle);
    return;
  }
  set_current_call("MPI_Win_test");
  poll_until([&] {
    int is_complete = 0;
    MPI_Win_test(accessed.handle, &is_complete);
    return is_complete != 0;
  });
}

void flush_target(interpreter& self, const window& accessed, int target) {
  const int rank = accessed.comm->get_rank(target);
  const int choice = self.local.draw_integer(0, 5);
  if (accessed.uses_async_api && self.should_use_async()) {
    return self.async->flush_window(accessed.handle, rank);
  }
  set_current_call("a flush");
  if (choice == 0) MPI_Win_flush_local(rank, accessed.handle);
  if (choice == 1) MPI_Win_flush_local_all(accessed.handle);
  if (choice == 2) {
    MPI_Win_flush_all(accessed.handle);
  } else {
    MPI_Win_flush(rank, accessed.handle);
  }
}

/// A rank holds one lock at a time, and waits for no other step meanwhile, so locks cannot
/// deadlock.
void run_passive_epoch(interpreter& self, const window& accessed, int target) {
  const int rank = accessed.comm->get_rank(target);
  const bool needs_lock = accessed.mode == synchronization::lock;
  const bool locks_all = needs_lock && self.local.draw_one_in(4);
  const int lock_type = self.local.draw_one_in(2) ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED;
  set_current_call(locks_all ? "MPI_Win_lock_all" : "MPI_Win_lock");
  if (locks_all) {
    MPI_Win_lock_all(0, accessed.handle);
  } else if (needs_lock) {
    MPI_Win_lock(lock_type, rank, 0, accessed.handle);
  }
  access_batch batch{self, accessed};
  for (int remaining_count = self.local.draw_integer(1, 2); remaining_count > 0;) {
    batch.start_accesses(target);
    self.delay_randomly(12);
    batch.wait_for_requests();
    if (--remaining_count > 0 || !needs_lock) flush_target(self, accessed, target);
  }
  set_current_call(locks_all ? "MPI_Win_unlock_all" : "MPI_Win_unlock");
  if (locks_all) {
    MPI_Win_unlock_all(accessed.handle);
  } else if (needs_lock) {
    MPI_Win_unlock(rank, accessed.handle);
  }
  batch.record_results();
}

}  // namespace

void run_window_epoch(interpreter& self) {
  if (get_mpi_defects().blocks_collectives_in_epochs) self.wait_for_all_deferred();
  if (self.windows.empty() || self.shared.draw_one_in(5)) create_window(self);
  const window& accessed = self.windows[self.shared.draw_bits() % self.windows.size()];
  const rank_list& members = accessed.comm->first_group;
  rank_list targets;
  rank_list origins;
  std::string description = std::format("epoch of a {}:", describe_window(accessed));
  const bool has_fixed_edges =
      accessed.mode == synchronization::post_start && get_mpi_defects().miscounts_window_posts;
  random_stream random{has_fixed_edges ? accessed.edge_seed : self.shared.draw_bits()};
  for (int count = random.draw_integer(1, 4); count > 0; --count) {
    const rank_list order = random.draw_permutation(members);
    const int origin = order[0];
    const int target = random.draw_one_in(10) ? origin : order[1];
    if (origin == self.rank && !contains_rank(targets, target)) targets.push_back(target);
    if (target == self.rank && !contains_rank(origins, origin)) origins.push_back(origin);
    description += std::format(" {}>{}", origin, target);
  }
  if (!self.enter_step(members, description)) return;
  if (accessed.mode == synchronization::fence) return run_fence_epoch(self, accessed, targets);
  if (!is_passive(accessed)) return run_post_start_epoch(self, accessed, targets, origins);
  for (const int target : targets) run_passive_epoch(self, accessed, target);
}

void free_windows(interpreter& self) {
  for (window& own : self.windows) {
    if (!self.enter_step(own.comm->first_group, "free a " + describe_window(own))) continue;
    set_current_call("MPI_Barrier");
    if (is_passive(own)) MPI_Barrier(own.comm->handle);
    access_own_memory(self, own,
                      [&] { self.record_result(self.step_index, hash_words(own.memory)); });
    if (own.uses_async_api) {
      self.async->free_window(own.handle);
      continue;
    }
    set_current_call("MPI_Win_free");
    if (own.mode == synchronization::permanent_lock_all) MPI_Win_unlock_all(own.handle);
    MPI_Win_free(&own.handle);
  }
  if (self.async) self.async->set_progress_guard(false);
}

}  // namespace generated
