// Observes the polls of UCX workers. It needs none of UCX's headers.
#include "transport/arming_session.hpp"
#include "transport/interposition.hpp"
#include "transport/progress_events.hpp"

extern "C" DOZE_API unsigned ucp_worker_progress(void* worker) {
  using namespace doze::detail;
  static auto* const next =
      find_next_function<unsigned(void*)>("ucp_worker_progress", "libucp.so.0");
  const unsigned event_count = next(worker);
  arming_session* const session = thread_progress.session;
  if (session != nullptr && event_count == 0) session->on_queue_poll(worker);
  record_poll("UCX's polls", event_count);
  return event_count;
}
