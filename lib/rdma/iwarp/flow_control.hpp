// doze's flow control for iWARP: the wire formats and the credit counters.
//
// iWARP terminates a connection when a message finds no posted receive. Each side therefore keeps
// staging slots posted, and its peer consumes one credit for each slot that it fills. A message is
// sent as fragments of at most one slot. Credits are returned in the header of every fragment, or
// in a credit-only frame once half of them are due.
#pragma once

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace doze::detail::verbs {

/// Describes one side's staging slots. It follows the application's private data in the handshake.
struct flow_control_offer {
  static constexpr std::array<char, 8> magic{'\xd0', 'z', 'e', '-', 'f', 'c', '\0', '\1'};
  using field_array = std::array<std::uint32_t, 5>;
  static constexpr std::size_t wire_size = magic.size() + sizeof(field_array);

  std::uint32_t slot_count = 0;
  std::uint32_t slot_size = 0;
  // One byte that the peer reads to confirm that its earlier requests have arrived.
  std::uint32_t probe_key = 0;
  std::uint64_t probe_address = 0;

  void append_to(std::vector<std::byte>& private_data) const {
    field_array fields{slot_count, slot_size, probe_key, static_cast<std::uint32_t>(probe_address),
                       static_cast<std::uint32_t>(probe_address >> 32U)};
    for (std::uint32_t& field : fields) field = htole32(field);
    private_data.resize(private_data.size() + wire_size);
    std::byte* tail = private_data.data() + private_data.size() - wire_size;
    std::memcpy(tail, magic.data(), magic.size());
    std::memcpy(tail + magic.size(), fields.data(), sizeof fields);
  }

  /// Removes and returns the offer at the end of `private_data`, if there is one.
  static std::optional<flow_control_offer> extract_from(std::vector<std::byte>& private_data) {
    if (private_data.size() < wire_size) return {};
    const std::byte* tail = private_data.data() + private_data.size() - wire_size;
    field_array fields{};
    std::memcpy(fields.data(), tail + magic.size(), sizeof fields);
    for (std::uint32_t& field : fields) field = le32toh(field);
    if (std::memcmp(tail, magic.data(), magic.size()) != 0 || fields[0] == 0 || fields[1] == 0) {
      return {};
    }
    private_data.resize(private_data.size() - wire_size);
    return flow_control_offer{fields[0], fields[1], fields[2],
                              fields[3] | std::uint64_t{fields[4]} << 32U};
  }
};

enum class frame_type : std::uint8_t { credits_only, fragment, last_fragment };

struct frame_header {
  static constexpr std::size_t wire_size = 8;

  std::uint32_t credit_count = 0;
  frame_type type = frame_type::credits_only;

  void write_to(std::byte* frame) const noexcept {
    const std::array fields{htole32(credit_count), htole32(static_cast<std::uint32_t>(type))};
    std::memcpy(frame, fields.data(), wire_size);
  }

  /// Returns nothing if `frame` is too short or its type is unknown.
  static std::optional<frame_header> read_from(std::span<const std::byte> frame) noexcept {
    std::array<std::uint32_t, 2> fields{};
    if (frame.size() < wire_size) return {};
    std::memcpy(fields.data(), frame.data(), wire_size);
    if (le32toh(fields[1]) > static_cast<std::uint32_t>(frame_type::last_fragment)) return {};
    return frame_header{le32toh(fields[0]), static_cast<frame_type>(le32toh(fields[1]))};
  }
};

/// Credit-only frames consume no credit, so they have additional slots. Each returns at least half
/// of the credits, so at most two are unprocessed; the connecting side's initial grant is a third.
inline constexpr unsigned credit_frame_slot_count = 3;

struct credit_account {
  /// The accepting side starts with no credits, because its peer posts its slots only after the
  /// handshake. This also satisfies iWARP's requirement that the connecting side sends first.
  credit_account(flow_control_offer local_offer, flow_control_offer peer_offer,
                 bool is_connecting_side) noexcept
      : peer(peer_offer),
        return_threshold((local_offer.slot_count + 1) / 2),
        available(is_connecting_side ? peer_offer.slot_count : 0),
        unreturned(is_connecting_side ? local_offer.slot_count : 0) {}

  [[nodiscard]] bool needs_credit_frame() const noexcept { return unreturned >= return_threshold; }

  flow_control_offer peer;
  std::uint32_t return_threshold;
  std::uint32_t available;   // Free slots at the peer.
  std::uint32_t unreturned;  // Local slots that are free, and not yet reported to the peer.
  bool has_received_frame = false;
};

}  // namespace doze::detail::verbs
