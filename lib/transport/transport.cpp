#include "transport/transport.hpp"

#include "policy/settings.hpp"
#include "transport/arming_session.hpp"

namespace doze::detail {
namespace {

class native_transport final : public transport {
 public:
  void begin_arming() noexcept override { get_session().begin(); }
  arm_outcome end_arming(bool is_concurrent) noexcept override {
    return get_session().end(is_concurrent);
  }
  [[nodiscard]] std::vector<mpi::wake_mechanism> list_mechanisms() const override {
    return get_session().list_mechanisms();
  }

 private:
  static arming_session& get_session() noexcept {
    struct session_owner {
      // MPI may be finalized after the main thread's objects are destroyed. It then gets another.
      ~session_owner() { delete std::exchange(session, nullptr); }
    };
    if (session == nullptr) {
      session = new arming_session;  // NOLINT(bugprone-unhandled-exception-at-new)
      static thread_local const session_owner owner;
    }
    return *session;
  }

  static inline constinit thread_local arming_session* session = nullptr;
};

}  // namespace

transport& get_native_transport() noexcept {
  static constinit native_transport instance;
  return instance;
}

const char* get_transport_disabled_reason() noexcept try {
  if (!read_flag("DOZE_TRANSPORT")) return "turned off by DOZE_TRANSPORT";
  return &get_linked_transport == nullptr ? "the program does not link doze::transport" : nullptr;
} catch (const std::exception&) {
  return "DOZE_TRANSPORT is not valid";
}

}  // namespace doze::detail
