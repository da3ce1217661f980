#include "mpi/wakeup/rank_group.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>

namespace doze::detail {
namespace {

bool needs_all_members(collective_dependency dependency) noexcept {
  return dependency >= collective_dependency::all_members;
}

/// Whether `count` is greater than `threshold`, although either may have wrapped around.
bool exceeds(std::uint32_t count, std::uint32_t threshold) noexcept {
  return static_cast<std::int32_t>(count - threshold) > 0;
}

void increment(shared_counter& counter) noexcept {
  counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

}  // namespace

rank_group::rank_group(std::vector<int> peers, std::vector<int> members, bool is_intercommunicator)
    : peers_(std::move(peers)),
      members_(std::move(members)),
      is_intercommunicator_(is_intercommunicator) {
  std::ranges::sort(members_);
  id_ = boost::hash_value(members_) | 1U;
  has_foreign_members_ = !members_.empty() && members_.front() < 0;
}

void rank_group::find_members(const shared_segment& segment, slot_id self) {
  const std::uint32_t joined_count = segment.header->joined_count.load();
  size_ = members_.empty() ? segment.directory.size() : members_.size();
  slots_.clear();
  std::ptrdiff_t own_index = 0;
  for (std::size_t i = 0; i < size_; ++i) {
    const slot_id id = segment.find_slot(members_.empty() ? static_cast<int>(i) : members_[i]);
    if (id == self) own_index = std::ssize(slots_);
    if (id != self && id != no_slot) slots_.push_back(id);
  }
  std::ranges::rotate(slots_, slots_.begin() + own_index);
  records_.assign(slots_.size(), nullptr);
  // On an intercommunicator a collective does not depend on the process's own group. Foreign
  // members have no world rank, so different groups of them would share a record.
  if (!is_intercommunicator_ && !has_foreign_members_) {
    own_record_ = find_record(segment.slots[self], true);
    if (own_record_ == nullptr) segment.slots[self].has_group_overflow = true;
  }
  known_joined_count_ = joined_count;
}

group_record* rank_group::find_record(slot& owner, bool may_insert) const noexcept {
  for (std::size_t i = 0; i < owner.groups.size(); ++i) {
    group_record& record = owner.groups[((id_ >> 1U) + i) % owner.groups.size()];
    if (may_insert && record.group_id.load() == 0) record.group_id = id_;
    const std::uint64_t id = record.group_id.load();
    if (id == id_) return &record;
    if (id == 0) break;
  }
  return nullptr;
}

bool rank_group::enter(const shared_operation& collective, int own_rank) noexcept {
  gate_ = collective_dependency::none;
  const bool is_root =
      collective.dependency == collective_dependency::root && collective.peer == own_rank;
  if (own_record_ != nullptr) {
    if (is_root) {
      increment(own_record_->entered_as_root_count);
    } else {
      if (needs_all_members(collective.dependency)) increment(own_record_->entered_count);
      gate_ = collective.dependency;
    }
  }
  if (gate_ == collective_dependency::root) root_ = collective.peer;
  return is_root || needs_all_members(collective.dependency);
}

void rank_group::complete(const shared_operation& collective,
                          const shared_segment& segment) noexcept {
  // Any other pending collective has an unknown dependency now.
  gate_ = collective_dependency::none;
  if (own_record_ == nullptr) return;
  if (needs_all_members(collective.dependency)) ++own_record_->completed_count;
  if (collective.dependency == collective_dependency::root &&
      segment.find_slot(collective.peer) != no_slot) {
    ++own_record_->completed_rooted_count;
  }
}

bool rank_group::is_ahead(slot& member) const noexcept {
  const group_record* record = own_record_ != nullptr ? find_record(member, false) : nullptr;
  return record != nullptr &&
         exceeds(record->entered_count.load(), own_record_->entered_count.load());
}

bool rank_group::is_gate_open(const shared_segment& segment) noexcept {
  if (gate_ == collective_dependency::none) return true;
  if (gate_ == collective_dependency::root && segment.find_slot(root_) == no_slot) return true;
  bool has_missing_member = false;
  std::uint32_t root_count = own_record_->entered_as_root_count.load();
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    slot& member = segment.slots[slots_[i]];
    if (records_[i] == nullptr) records_[i] = find_record(member, false);
    const group_record* record = records_[i];
    // Such a member does not count all of its collectives.
    if (!member.is_notifying || (record == nullptr && member.has_group_overflow)) return true;
    if (record != nullptr) root_count += record->entered_as_root_count.load();
    has_missing_member = has_missing_member || record == nullptr ||
                         !exceeds(record->entered_count.load(), own_record_->completed_count);
  }
  // Each rooted collective that this process has completed was entered by one local root.
  return gate_ == collective_dependency::root
             ? exceeds(root_count, own_record_->completed_rooted_count)
             : !has_missing_member;
}

}  // namespace doze::detail
