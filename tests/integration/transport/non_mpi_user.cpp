// An application that links doze::transport, and calls the interposed functions outside MPI.
#include <doctest/doctest.h>
#include <poll.h>
#include <rdma/fi_domain.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <ucp/api/ucp.h>

#include <cerrno>
#include <initializer_list>

TEST_CASE("the application's UCX context gets only the requested features") {
  ucp_params_t params{};
  params.field_mask = UCP_PARAM_FIELD_FEATURES;
  params.features = UCP_FEATURE_TAG;
  ucp_context_h context = nullptr;
  REQUIRE(ucp_init(&params, nullptr, &context) == UCS_OK);
  const ucp_worker_params_t worker_params{};
  ucp_worker_h worker = nullptr;
  REQUIRE(ucp_worker_create(context, &worker_params, &worker) == UCS_OK);
  int descriptor = -1;
  // A UCX built without parameter checks succeeds, and returns an invalid descriptor.
  CHECK((ucp_worker_get_efd(worker, &descriptor) != UCS_OK || descriptor < 0));
  ucp_worker_destroy(worker);
  ucp_cleanup(context);
}

TEST_CASE("the application's libfabric completion queue gets no wait object") {
  fi_info* info = nullptr;
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_cq* queue = nullptr;
  fi_cq_attr attributes{};
  attributes.format = FI_CQ_FORMAT_CONTEXT;
  REQUIRE(fi_getinfo(FI_VERSION(1, 9), nullptr, nullptr, 0, nullptr, &info) == 0);
  REQUIRE(fi_fabric(info->fabric_attr, &fabric, nullptr) == 0);
  REQUIRE(fi_domain(fabric, info, &domain, nullptr) == 0);
  REQUIRE(fi_cq_open(domain, &attributes, &queue, nullptr) == 0);
  int descriptor = -1;
  CHECK(fi_control(&queue->fid, FI_GETWAIT, &descriptor) != 0);
  for (fid* object : {&queue->fid, &domain->fid, &fabric->fid}) CHECK(fi_close(object) == 0);
  fi_freeinfo(info);
}

TEST_CASE("the application's poll and epoll_wait return unchanged results and errors") {
  pollfd ready{eventfd(1, EFD_CLOEXEC), POLLIN, 0};
  CHECK((poll(&ready, 1, 0) == 1 && ready.revents == POLLIN));
  const int epoll = epoll_create1(EPOLL_CLOEXEC);
  epoll_event event{.events = EPOLLIN, .data = {.u64 = 42}};
  CHECK(epoll_wait(epoll, &event, 1, 1) == 0);
  epoll_ctl(epoll, EPOLL_CTL_ADD, ready.fd, &event);
  event = {};
  CHECK((epoll_wait(epoll, &event, 1, 0) == 1 && event.data.u64 == 42));
  CHECK((epoll_wait(-1, &event, 1, 0) == -1 && errno == EBADF));
}
