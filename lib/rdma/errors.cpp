#include "rdma/errors.hpp"

#include <sys/resource.h>

#include <doze/detail/detailed_error.hpp>

#include "os/assert.hpp"

namespace doze::rdma {
namespace {

// Boost.System compares categories by id, which lets a detailed category equal its base.
constexpr unsigned long long error_category_id = 0x6d3a'91c4'57e2'b80fULL;
constexpr unsigned long long completion_category_id = 0x2c8f'e615'a04b'79d3ULL;

const char* get_message(errc value) noexcept {
  switch (value) {
    case errc::no_device: return "no RDMA device has this name or address";
    case errc::locked_memory_limit: return "the locked-memory limit is too low (see ulimit -l)";
    case errc::unsupported: return "the device does not support this operation";
    case errc::in_use: return "the queue or its channel is already in use by doze";
    case errc::unregistered_buffer: return "the buffer is not registered with this device";
    case errc::out_of_range: return "the byte range is outside the local or the remote region";
    case errc::read_only_buffer: return "the buffer is registered as read-only";
    case errc::misaligned: return "the address of an atomic operation is not a multiple of 8";
    case errc::message_too_long: return "the message is too long for the buffer or the device";
    case errc::private_data_too_long: return "the private data is too long for this transport";
    case errc::unreachable: return "the peer has no RDMA route or does not respond";
    case errc::refused: return "connection refused: no listener at this address and port";
    case errc::rejected: return "the connection request was rejected";
    case errc::not_connected: return "the connection has not been resolved or requested";
    case errc::wrong_state: return "the operation is invalid in the object's current state";
    case errc::disconnected: return "the connection was disconnected, or the peer process exited";
    case errc::broken: return "the connection was terminated by an earlier error";
    case errc::access_failed:
      return "the peer terminated the connection during this access: a bad key or range, or the "
             "peer process exited";
    case errc::peer_access_violation: return "the peer used a bad key or range for local memory";
    case errc::protocol_error: return "the peer violated doze's flow control protocol";
    case errc::queue_overrun: return "the completion queue overran, and entries were lost";
    case errc::device_failed: return "the RDMA device failed or was removed";
    case errc::abandoned: return "cancelled after it was posted; it may still take effect";
  }
  return "unknown doze.rdma error";
}

class rdma_error_category final : public boost::system::error_category {
 public:
  rdma_error_category() noexcept : error_category(error_category_id) {}

  [[nodiscard]] const char* name() const noexcept override { return "doze.rdma"; }
  [[nodiscard]] std::string message(int value) const override {
    return get_message(static_cast<errc>(value));
  }
};

class completion_status_category final : public boost::system::error_category {
 public:
  completion_status_category() noexcept : error_category(completion_category_id) {}

  [[nodiscard]] const char* name() const noexcept override { return "doze.rdma.completion"; }
  [[nodiscard]] std::string message(int value) const override {
    if (value < 0 || value > IBV_WC_TM_RNDV_INCOMPLETE) return "unknown completion status";
    std::string text = ibv_wc_status_str(static_cast<ibv_wc_status>(value));
    switch (value) {
      case IBV_WC_REM_ACCESS_ERR: return text + ": a bad key, range or permission";
      case IBV_WC_LOC_LEN_ERR: return text + ": the message does not fit the buffer";
      case IBV_WC_RETRY_EXC_ERR: return text + ": the peer does not respond";
      default: return text;
    }
  }
};

}  // namespace

const boost::system::error_category& error_category() noexcept {
  static const rdma_error_category category;
  return category;
}

const boost::system::error_category& completion_category() noexcept {
  static const completion_status_category category;
  return category;
}

}  // namespace doze::rdma

namespace doze::detail::verbs {
namespace {

bool is_doze_error(error_code error) noexcept {
  return error.category() == rdma::error_category() || is_completion_error(error);
}

error_code replace_message(error_code error, std::string_view message) noexcept {
  DOZE_ASSERT(is_doze_error(error));
  return {error.value(),
          is_completion_error(error)
              ? get_detailed_category(rdma::completion_category(), rdma::completion_category_id,
                                      message)
              : get_detailed_category(rdma::error_category(), rdma::error_category_id, message)};
}

}  // namespace

error_code convert_errno(int value) noexcept {
  switch (value) {
    case ENODEV: return errc::no_device;
    case EOPNOTSUPP: return errc::unsupported;
    case ECONNREFUSED: return errc::refused;
    case ENETUNREACH:
    case EHOSTUNREACH:
    case ETIMEDOUT: return errc::unreachable;
    case ENOTCONN:
    case EPIPE:
    case ECONNRESET: return errc::disconnected;
    default: return {value != 0 ? value : EIO, boost::system::system_category()};
  }
}

error_code format_error(errc value, std::string_view format, std::format_args arguments) noexcept
    try {
  return replace_message(value, std::vformat(format, arguments));
} catch (const std::bad_alloc&) {
  return value;
}

error_code add_context(error_code error, std::string_view context) noexcept try {
  if (!error || !is_doze_error(error)) return error;
  return replace_message(error, std::format("{}: {}", context, error.message()));
} catch (const std::bad_alloc&) {
  return error;
}

void throw_error(error_code error, std::string_view context) {
  // The context is stored in the code where possible, so that it survives catch_error(). The
  // category is unchanged if the code is not doze's, or if the table of messages is full.
  const error_code detailed = add_context(error, context);
  if (detailed.message().starts_with(context)) throw system_error{detailed};
  throw system_error{error, std::string{context}};
}

void throw_memory_lock_error(int error_number, std::string_view context) {
  rlimit limit{};
  if ((error_number == ENOMEM || error_number == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
      limit.rlim_cur != RLIM_INFINITY) {
    throw_error(errc::locked_memory_limit,
                std::format("{}, with a limit of {} bytes", context, limit.rlim_cur));
  }
  throw_error(convert_errno(error_number), context);
}

}  // namespace doze::detail::verbs
