#include "mpi/progress/wake_mechanisms.hpp"

#include <format>

#include "mpi/progress/engine.hpp"

namespace doze::detail {

std::vector<mpi::wake_mechanism> list_wake_mechanisms() {
  engine& shared = engine::get();
  const doorbell& bell = shared.get_doorbell();
  const bool has_doorbell = bell.get_failure().empty();
  std::vector<mpi::wake_mechanism> mechanisms{
      {"doorbell", has_doorbell,
       has_doorbell ? std::format("shared by {} of {} ranks",
                                  bell.get_segment().header->joined_count.load(), shared.job_size)
                    : bell.get_failure()}};

  bool is_transport_armed = false;
  if (const char* reason = get_transport_disabled_reason()) {
    for (const char* name : {"ucx", "libfabric", "sockets"})
      mechanisms.push_back({name, false, reason});
  } else {
    transport& descriptors = get_linked_transport();
    descriptors.begin_arming();
    shared.table.drive_progress(tuning::polls_per_batch);
    is_transport_armed =
        descriptors.end_arming(shared.is_concurrent()).result != arm_result::unavailable;
    mechanisms.append_range(descriptors.list_mechanisms());
    // Arming may have consumed the event that a sleeper waits for.
    shared.protocol.cancel_sleep();
    shared.collect_events();
    shared.flush();
  }
  mechanisms.push_back({"timer", true,
                        shared.protocol.is_job_covered(is_transport_armed)
                            ? "only the fallback timeout"
                            : "timer polling for ranks that do not notify"});
  return mechanisms;
}

}  // namespace doze::detail
