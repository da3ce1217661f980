// The side of a service that runs jobs. See service.hpp.
#pragma once

#include <doze/detail/asio.hpp>

#include <algorithm>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <exception>
#include <functional>
#include <memory>
#include <string>

#include <doze/mpi/communicator.hpp>
#include <doze/mpi/detail/service_protocol.hpp>

namespace doze::detail {

inline std::string get_exception_message(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "unknown exception";
  }
}

inline void send_reply(const mpi::communicator& comm, int dispatcher_rank, mpi::tag job_tag,
                       job_status status, std::string reply) {
  reply += std::to_underlying(status);
  comm.async_send(std::move(reply), dispatcher_rank, job_tag, ignore_result{});
}

}  // namespace doze::detail

namespace doze::mpi {

/// Runs `work(job)` for each job, and replies with its result or with the message of its
/// exception. Jobs run concurrently if `work` suspends.
///
/// Returns when the dispatcher stops. Unfinished jobs keep the io_context running until they have
/// replied. Throws system_error if `dispatcher_rank` is not a rank of `comm`, or a receive fails.
inline asio::awaitable<void> serve(communicator comm, int dispatcher_rank,
                                   std::function<asio::awaitable<std::string>(std::string)> work,
                                   service_limits limits = {}) {
  using enum detail::job_status;
  detail::validate_dispatcher_rank("serve", dispatcher_rank, comm.remote_size());
  const auto shared_work = std::make_shared<decltype(work)>(std::move(work));
  for (;;) {
    error_code error;
    const message<char> job =
        co_await comm.async_receive_message<char>(dispatcher_rank, any_tag, limits.most_bytes,
                                                  asio::redirect_error(asio::use_awaitable, error));
    if (error == error::message_too_large) {
      detail::send_reply(comm, dispatcher_rank, job.tag, too_large, {});
      continue;
    }
    if (error) throw system_error{error};
    if (job.tag == detail::stop_tag) break;
    asio::co_spawn(
        comm.get_executor(),
        [shared_work, payload = std::string{job.data.begin(), job.data.end()}]() mutable {
          return (*shared_work)(std::move(payload));
        },
        [comm, dispatcher_rank, limits, job_tag = job.tag](const std::exception_ptr& exception,
                                                           std::string reply) {
          if (exception) {
            reply = detail::get_exception_message(exception).substr(0, limits.most_bytes);
          }
          detail::send_reply(comm, dispatcher_rank, job_tag,
                             exception ? threw_exception : succeeded, std::move(reply));
        });
  }
  co_await comm.async_send(std::string{}, dispatcher_rank, detail::stop_tag, asio::use_awaitable);
}

/// Asks the dispatcher to stop the service. Call it on a worker whose serve() has not returned.
/// Throws system_error if `dispatcher_rank` is not a rank of `comm`.
inline void request_stop(const communicator& comm, int dispatcher_rank) {
  detail::validate_dispatcher_rank("request_stop", dispatcher_rank, comm.remote_size());
  comm.async_send(std::string{"?"}, dispatcher_rank, detail::stop_tag, detail::ignore_result{});
}

}  // namespace doze::mpi
