#pragma once

#include <atomic>
#include <memory>

#include "scheduler/scheduler.hpp"

namespace doze::detail {

/// Drives a scheduler on the calling thread, without Asio.
class DOZE_API blocking_driver final : private scheduler_driver {
 public:
  explicit blocking_driver(const wait_policy& policy);
  ~blocking_driver() { scheduler_->shutdown(); }

  [[nodiscard]] scheduler& get_scheduler() const noexcept { return *scheduler_; }

  /// Runs one time slice, and blocks until one is due. Returns false if `deadline` passes first.
  bool run_one(time_point deadline);

 private:
  enum class state : unsigned char { running, posted, blocked };

  void post_slice() override;
  void watch_descriptor() override { is_monitoring_ = true; }
  void keep_running(bool /*keep*/) noexcept override {}

  unique_fd interrupter_;
  std::atomic<state> state_ = state::running;
  bool is_monitoring_ = false;
  std::shared_ptr<scheduler> scheduler_;
};

}  // namespace doze::detail
