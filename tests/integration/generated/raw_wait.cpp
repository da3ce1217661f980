#include "raw_wait.hpp"

#include <array>

#include "interpreter.hpp"

namespace generated {
namespace {

/// Makes one call, and returns the number of requests that it completed. Their indices and
/// statuses are stored at the start of those arrays. The first `complete_count` requests are
/// complete if `method` takes one request at a time.
int complete_requests(wait_method method, std::vector<MPI_Request>& requests, int complete_count,
                      int* indices, MPI_Status* statuses) {
  const int count = static_cast<int>(requests.size());
  MPI_Request* next_request = requests.data() + complete_count;
  int result = 1;
  indices[0] = complete_count;
  switch (method) {
    using enum wait_method;
    case wait: MPI_Wait(next_request, statuses); break;
    case wait_all: MPI_Waitall(count, requests.data(), statuses); break;
    case wait_any: MPI_Waitany(count, requests.data(), indices, statuses); break;
    case wait_some: MPI_Waitsome(count, requests.data(), &result, indices, statuses); break;
    case test: MPI_Test(next_request, &result, statuses); break;
    case test_all: MPI_Testall(count, requests.data(), &result, statuses); break;
    case test_any: MPI_Testany(count, requests.data(), indices, &result, statuses); break;
    case test_some: MPI_Testsome(count, requests.data(), &result, indices, statuses); break;
    case get_status:
      MPI_Request_get_status(*next_request, &result, MPI_STATUS_IGNORE);
      if (result != 0) MPI_Wait(next_request, statuses);
      break;
  }
  if (result == 0 || (method != wait_method::wait_all && method != wait_method::test_all)) {
    return result;
  }
  for (int i = 0; i < count; ++i) indices[i] = i;
  return count;
}

}  // namespace

void wait_for_requests(const std::vector<operation*>& operations, wait_method method) {
  constexpr std::array call_names{"MPI_Wait",     "MPI_Waitall",  "MPI_Waitany",
                                  "MPI_Waitsome", "MPI_Test",     "MPI_Testall",
                                  "MPI_Testany",  "MPI_Testsome", "MPI_Request_get_status"};
  if (operations.empty()) return;
  set_current_call(call_names.at(static_cast<std::size_t>(method)), operations[0]->step_index);
  std::vector<MPI_Request> requests;
  requests.reserve(operations.size());
  for (const operation* op : operations) requests.push_back(op->request);
  std::vector<int> indices(requests.size());
  std::vector<MPI_Status> statuses(requests.size());
  for (int complete_count = 0; complete_count < std::ssize(requests);) {
    int count = 0;
    poll_until([&] {
      count = complete_requests(method, requests, complete_count, indices.data(), statuses.data());
      return count != 0;
    });
    if (count == MPI_UNDEFINED || indices[0] == MPI_UNDEFINED) {
      abort_job("MPI reports no active request, but one has not completed");
    }
    for (std::size_t i = 0; std::cmp_less(i, count); ++i) {
      operation& op = *operations[static_cast<std::size_t>(indices[i])];
      op.status = statuses[i];
      op.is_complete = true;
    }
    complete_count += count;
  }
}

}  // namespace generated
