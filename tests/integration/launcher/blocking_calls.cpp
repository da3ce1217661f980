// Each blocking MPI call must sleep while it waits for the last rank, which is late.
#include <array>
#include <filesystem>
#include <string_view>

#include "fixture.hpp"

#define CHECK_SLEEPS(...) check_sleeps(#__VA_ARGS__, [&] { __VA_ARGS__; })

namespace raw_mpi {

TEST_SUITE_BEGIN("late");

TEST_CASE_FIXTURE(world_fixture, "sends, receives and probes") {
  const int last = size - 1;
  const int peer = rank == 0 ? last : rank == last ? 0 : MPI_PROC_NULL;
  const int_vector sent = make_sequence(large_count);
  int_vector received;
  const auto send = [&](auto function, int element_count) {
    function(sent.data(), element_count, MPI_INT, peer, 5, world);
  };
  const auto receive = [&](int element_count) {
    received.assign(static_cast<std::size_t>(element_count), -1);
    MPI_Recv(received.data(), element_count, MPI_INT, peer, 5, world, MPI_STATUS_IGNORE);
    if (peer != MPI_PROC_NULL) CHECK(received == make_sequence(element_count));
  };
  const auto check_pair = [&](const char* name, const auto& early_call, const auto& late_call) {
    check_sleeps(name, [&] { rank == 0 ? early_call() : rank == last ? late_call() : void(); });
  };
  for (const int element_count : {1, large_count}) {
    const auto standard_send = [&] { send(MPI_Send, element_count); };
    const auto standard_receive = [&] { receive(element_count); };
    check_pair("MPI_Recv", standard_receive, standard_send);
    check_pair("MPI_Send", standard_send, standard_receive);
    check_pair("MPI_Ssend", [&] { send(MPI_Ssend, element_count); }, standard_receive);
    check_pair(
        "MPI_Probe",
        [&] { MPI_Probe(MPI_ANY_SOURCE, 5, world, MPI_STATUS_IGNORE), receive(element_count); },
        standard_send);
    check_pair(
        "MPI_Mprobe",
        [&] {
          MPI_Message message = MPI_MESSAGE_NULL;
          MPI_Mprobe(peer, MPI_ANY_TAG, world, &message, MPI_STATUS_IGNORE);
          received.assign(received.size(), -1);
          MPI_Mrecv(received.data(), element_count, MPI_INT, &message, MPI_STATUS_IGNORE);
          CHECK(received == make_sequence(element_count));
        },
        standard_send);
    const auto buffered_send = [&] {
      std::vector<char> attached_buffer(sent.size() * sizeof(int) + MPI_BSEND_OVERHEAD);
      int bytes = static_cast<int>(attached_buffer.size());
      MPI_Buffer_attach(attached_buffer.data(), bytes);
      send(MPI_Bsend, element_count);
      void* address = nullptr;
      MPI_Buffer_detach(static_cast<void*>(&address), &bytes);
    };
    check_pair("MPI_Buffer_detach", buffered_send, standard_receive);
    received.resize(static_cast<std::size_t>(element_count));
    CHECK_SLEEPS(MPI_Sendrecv(sent.data(), element_count, MPI_INT, peer, 1, received.data(),
                              element_count, MPI_INT, peer, 1, world, MPI_STATUS_IGNORE));
    CHECK_SLEEPS(MPI_Sendrecv_replace(received.data(), element_count, MPI_INT, peer, 1, peer, 1,
                                      world, MPI_STATUS_IGNORE));
    if (peer != MPI_PROC_NULL) CHECK(received == make_sequence(element_count));
  }
}

// Open MPI implements MPI_Sendrecv_replace with PMPI_Sendrecv. If both counted the message, the
// receiver would take the buffered one for received, and would not wake its sender.
TEST_CASE_FIXTURE(world_fixture, "sends after MPI_Sendrecv_replace on one side") {
  const int last = size - 1;
  int_vector data = make_sequence(large_count);
  std::vector<char> attached_buffer(data.size() * sizeof(int) + MPI_BSEND_OVERHEAD);
  int bytes = static_cast<int>(attached_buffer.size());
  MPI_Buffer_attach(attached_buffer.data(), bytes);
  int token = 0;
  if (rank == 0) {
    MPI_Sendrecv(&rank, 1, MPI_INT, last, 0, &token, 1, MPI_INT, last, 0, world, MPI_STATUS_IGNORE);
  } else if (rank == last) {
    MPI_Sendrecv_replace(&token, 1, MPI_INT, 0, 0, 0, 0, world, MPI_STATUS_IGNORE);
    std::ranges::fill(data, -1);
  }
  check_sleeps("MPI_Recv after MPI_Bsend", [&] {
    if (rank == 0) {
      MPI_Bsend(data.data(), large_count, MPI_INT, last, 1, world);
      MPI_Recv(&token, 1, MPI_INT, last, 2, world, MPI_STATUS_IGNORE);
    } else if (rank == last) {
      MPI_Recv(data.data(), large_count, MPI_INT, 0, 1, world, MPI_STATUS_IGNORE);
      MPI_Send(&token, 1, MPI_INT, 0, 2, world);
    }
  });
  CHECK(data == make_sequence(large_count));
  void* address = nullptr;
  MPI_Buffer_detach(static_cast<void*>(&address), &bytes);
}

TEST_CASE_FIXTURE(world_fixture, "the MPI_Wait functions") {
  const int_vector sent = make_sequence(large_count, rank);
  int_vector received(large_count);
  const int previous = (rank + size - 1) % size;
  std::array<MPI_Request, 2> request_storage{};
  MPI_Request* const requests = request_storage.data();
  const auto post_requests = [&] {
    MPI_Irecv(received.data(), large_count, MPI_INT, previous, 0, world, requests);
    MPI_Isend(sent.data(), large_count, MPI_INT, (rank + 1) % size, 0, world, requests + 1);
  };
  const auto check_received = [&] {
    CHECK(std::exchange(received, int_vector(large_count)) == make_sequence(large_count, previous));
  };
  std::array<int, 2> indices{};
  CHECK_SLEEPS(post_requests(), MPI_Wait(requests + 1, MPI_STATUS_IGNORE),
               MPI_Wait(requests, MPI_STATUS_IGNORE));
  check_received();
  CHECK_SLEEPS(post_requests(), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  check_received();
  CHECK_SLEEPS(post_requests(); while (indices[0] != MPI_UNDEFINED)
                   MPI_Waitany(2, requests, indices.data(), MPI_STATUS_IGNORE));
  check_received();
  CHECK_SLEEPS(post_requests(); for (int element_count = 0; element_count != MPI_UNDEFINED;)
                   MPI_Waitsome(2, requests, &element_count, indices.data(), MPI_STATUSES_IGNORE));
  check_received();
  // The send must advance while its rank is blocked in another call.
  CHECK_SLEEPS(post_requests(), MPI_Wait(requests, MPI_STATUS_IGNORE), MPI_Barrier(world),
               MPI_Wait(requests + 1, MPI_STATUS_IGNORE));
  check_received();
  MPI_Recv_init(received.data(), large_count, MPI_INT, previous, 0, world, requests);
  MPI_Send_init(sent.data(), large_count, MPI_INT, (rank + 1) % size, 0, world, requests + 1);
  for (int round = 0; round < 2; ++round)
    CHECK_SLEEPS(MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  check_received();
  for (MPI_Request& item : request_storage) MPI_Request_free(&item);
  CHECK_SLEEPS(MPI_Iallreduce(&rank, indices.data(), 1, MPI_INT, MPI_MAX, world, requests),
               MPI_Wait(requests, MPI_STATUS_IGNORE));
  CHECK(indices[0] == size - 1);
}

TEST_CASE_FIXTURE(world_fixture,
                  "a large receive advances while its rank is blocked in another call") {
  const int last = size - 1;
  const int_vector sent = make_sequence(2 * large_count);
  int_vector received;
  // A non-contiguous transfer needs progress on both ranks alternately.
  MPI_Datatype strided_type = MPI_DATATYPE_NULL;
  MPI_Type_vector(large_count / 8, 8, 16, MPI_INT, &strided_type);
  MPI_Type_commit(&strided_type);
  MPI_Request request = MPI_REQUEST_NULL;
  const auto check_receive = [&](const char* name, const auto& post_requests) {
    received.assign(sent.size(), -1);
    check_sleeps(name, [&] {
      if (rank == 0) post_requests();
      if (rank == last) MPI_Ssend(sent.data(), 1, strided_type, 0, 0, world);
      MPI_Barrier(world);
    });
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0) CHECK(received[16] == 16);
  };
#if MPI_VERSION >= 4
  int token = 0;
  check_receive("MPI_Isendrecv", [&] {
    MPI_Isendrecv(&last, 1, MPI_INT, last, 1, received.data(), 1, strided_type, last, 0, world,
                  &request);
  });
  if (rank == last) MPI_Recv(&token, 1, MPI_INT, 0, 1, world, MPI_STATUS_IGNORE);
#endif
  check_receive("a freed receive", [&] {
    MPI_Irecv(received.data(), 1, strided_type, last, 0, world, &request);
    MPI_Request_free(&request);
  });
  // Only the buffer contents show that a freed receive has completed.
  constexpr int last_index = 2 * large_count - 9;
  for (int flag = 0; rank == 0 && received[last_index] != last_index;)
    MPI_Iprobe(last, 0, world, &flag, MPI_STATUS_IGNORE);
  MPI_Type_free(&strided_type);
}

TEST_CASE_FIXTURE(world_fixture, "buffered sends that fill a queue") {
  constexpr int count = 500;
  std::vector<char> attached_buffer(count * (sizeof(int) + MPI_BSEND_OVERHEAD));
  int bytes = static_cast<int>(attached_buffer.size());
  MPI_Buffer_attach(attached_buffer.data(), bytes);
  const int_vector sent = make_sequence(count);
  int_vector received(count);
  check_sleeps("MPI_Bsend", [&] {
    for (std::size_t i = 0; i < count; ++i) {
      if (rank == 0) MPI_Bsend(&sent[i], 1, MPI_INT, size - 1, 0, world);
      if (rank == size - 1) MPI_Recv(&received[i], 1, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE);
    }
  });
  void* address = nullptr;
  MPI_Buffer_detach(static_cast<void*>(&address), &bytes);
  if (rank == size - 1) CHECK(received == sent);
}

TEST_CASE_FIXTURE(world_fixture, "persistent sends whose datatype is freed before they start") {
  const int last = size - 1;
  const int_vector sent = make_sequence(4 * large_count);
  int_vector received(sent.size());
  std::vector<char> attached_buffer(sent.size() * sizeof(int));
  int bytes = static_cast<int>(attached_buffer.size());
  MPI_Buffer_attach(attached_buffer.data(), bytes);
  for (const auto init_send : {MPI_Send_init, MPI_Bsend_init}) {
    for (const int count : {1, 2 * large_count}) {
      MPI_Comm comm = MPI_COMM_NULL;
      MPI_Datatype strided_type = MPI_DATATYPE_NULL;
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Comm_dup(world, &comm);
      MPI_Type_vector(count, 1, 2, MPI_INT, &strided_type);
      MPI_Type_commit(&strided_type);
      rank == last ? MPI_Recv_init(received.data(), count, MPI_INT, 0, 0, comm, &request)
                   : init_send(sent.data(), 1, strided_type, rank == 0 ? last : MPI_PROC_NULL, 0,
                               comm, &request);
      MPI_Type_free(&strided_type);
      CHECK_SLEEPS(MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_Barrier(world));
      if (rank == last) CHECK(received[static_cast<std::size_t>(count - 1)] == 2 * count - 2);
      MPI_Request_free(&request);
      MPI_Comm_free(&comm);
    }
  }
  void* address = nullptr;
  MPI_Buffer_detach(static_cast<void*>(&address), &bytes);
}

TEST_CASE_FIXTURE(world_fixture, "collectives") {
  const int last = size - 1;
  const auto rank_count = static_cast<std::size_t>(size);
  const int_vector values = make_sequence(large_count * size, rank);
  int_vector results(values.size());
  const int* send_data = values.data();
  int* receive_data = results.data();
  const int_vector ones(rank_count + 2, 1);
  const int_vector index_values = make_sequence(size + 2);
  const int* counts = ones.data();
  const int* displacements = index_values.data();
  const std::vector<MPI_Datatype> types(rank_count + 2, MPI_INT);
  MPI_Datatype datatype = MPI_INT;
  CHECK_SLEEPS(MPI_Barrier(world));
  for (const int count : {1, large_count}) {
    results = values;
    CHECK_SLEEPS(MPI_Bcast(receive_data, count, datatype, last, world));
    CHECK(receive_data[count - 1] == last + count - 1);
    CHECK_SLEEPS(MPI_Reduce(send_data, receive_data, count, datatype, MPI_MAX, 0, world));
    CHECK_SLEEPS(MPI_Allreduce(send_data, receive_data, count, datatype, MPI_MIN, world));
    CHECK(receive_data[count - 1] == count - 1);
    CHECK_SLEEPS(MPI_Alltoall(send_data, count, datatype, receive_data, count, datatype, world));
    CHECK(receive_data[last * count] == last + rank * count);
  }
  CHECK_SLEEPS(MPI_Bcast(receive_data, large_count, datatype, 0, world));
  CHECK_SLEEPS(MPI_Scan(send_data, receive_data, large_count, datatype, MPI_MAX, world));
  CHECK_SLEEPS(MPI_Exscan(send_data, receive_data, large_count, datatype, MPI_MAX, world));
  CHECK_SLEEPS(MPI_Reduce_scatter(send_data, receive_data, counts, datatype, MPI_MAX, world));
  CHECK_SLEEPS(MPI_Reduce_scatter_block(send_data, receive_data, 1, datatype, MPI_MAX, world));
  CHECK_SLEEPS(MPI_Gather(send_data, 1, datatype, receive_data, 1, datatype, 0, world));
  CHECK_SLEEPS(
      MPI_Gatherv(send_data, 1, datatype, receive_data, counts, displacements, datatype, 0, world));
  CHECK_SLEEPS(MPI_Scatter(send_data, 1, datatype, receive_data, 1, datatype, last, world));
  CHECK_SLEEPS(MPI_Scatterv(send_data, counts, displacements, datatype, receive_data, 1, datatype,
                            last, world));
  CHECK_SLEEPS(MPI_Allgather(send_data, 1, datatype, receive_data, 1, datatype, world));
  CHECK_SLEEPS(
      MPI_Allgatherv(send_data, 1, datatype, receive_data, counts, displacements, datatype, world));
  CHECK_SLEEPS(MPI_Alltoallv(send_data, counts, displacements, datatype, receive_data, counts,
                             displacements, datatype, world));
  int_vector offsets = index_values;
  for (int& item : offsets) item *= 4;
  CHECK_SLEEPS(MPI_Alltoallw(send_data, counts, offsets.data(), types.data(), receive_data, counts,
                             offsets.data(), types.data(), world));
  CHECK(receive_data[last] == last + rank);

  MPI_Comm cartesian = MPI_COMM_NULL;
  const int is_periodic = 0;
  CHECK_SLEEPS(MPI_Cart_create(world, 1, &size, &is_periodic, 0, &cartesian));
  CHECK_SLEEPS(
      MPI_Neighbor_allgather(send_data, 1, datatype, receive_data, 1, datatype, cartesian));
  CHECK_SLEEPS(MPI_Neighbor_allgatherv(send_data, 1, datatype, receive_data, counts, displacements,
                                       datatype, cartesian));
  CHECK_SLEEPS(MPI_Neighbor_alltoall(send_data, 1, datatype, receive_data, 1, datatype, cartesian));
  CHECK_SLEEPS(MPI_Neighbor_alltoallv(send_data, counts, displacements, datatype, receive_data,
                                      counts, displacements, datatype, cartesian));
  const std::array<MPI_Aint, 2> byte_offsets{0, 4};
  CHECK_SLEEPS(MPI_Neighbor_alltoallw(send_data, counts, byte_offsets.data(), types.data(),
                                      receive_data, counts, byte_offsets.data(), types.data(),
                                      cartesian));
  if (rank != last) CHECK(receive_data[1] == rank + 1);
  MPI_Comm_free(&cartesian);
}

TEST_CASE_FIXTURE(world_fixture, "communicator creation") {
  MPI_Comm new_comm = MPI_COMM_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(world, &group);
  const auto check_and_free = [&] {
    int member_count = 0;
    MPI_Comm_size(new_comm, &member_count);
    CHECK(member_count >= 1);
    MPI_Comm_free(&new_comm);
  };
  const int next = (rank + 1) % size;
  const int previous = (rank + size - 1) % size;
  const int one = 1;
  CHECK_SLEEPS(MPI_Comm_dup(world, &new_comm), check_and_free());
  CHECK_SLEEPS(MPI_Comm_dup_with_info(world, MPI_INFO_NULL, &new_comm), check_and_free());
  CHECK_SLEEPS(MPI_Comm_create(world, group, &new_comm), check_and_free());
  CHECK_SLEEPS(MPI_Comm_create_group(world, group, 3, &new_comm), check_and_free());
#ifdef MPI_SESSION_NULL
  // Open MPI does not support it over UCX.
  const char* pml_name = std::getenv("OMPI_MCA_pml");  // NOLINT(concurrency-mt-unsafe)
  if (pml_name == nullptr || std::string_view{pml_name} != "ucx") {
    CHECK_SLEEPS(
        MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &new_comm),
        check_and_free());
  }
#endif
  CHECK_SLEEPS(MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &new_comm),
               check_and_free());
#ifndef DOZE_TEST_MVAPICH  // On MVAPICH it also hangs without doze.
  CHECK_SLEEPS(
      MPI_Dist_graph_create(world, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, &new_comm),
      check_and_free());
#endif
  CHECK_SLEEPS(MPI_Dist_graph_create_adjacent(world, 1, &previous, &one, 1, &next, &one,
                                              MPI_INFO_NULL, 0, &new_comm),
               check_and_free());
  MPI_Comm local_group = MPI_COMM_NULL;
  MPI_Comm intercomm = MPI_COMM_NULL;
  CHECK_SLEEPS(MPI_Comm_split(world, rank % 2, 0, &local_group));
  CHECK_SLEEPS(MPI_Intercomm_create(local_group, 0, world, 1 - rank % 2, 4, &intercomm));
  CHECK_SLEEPS(MPI_Barrier(intercomm));
  CHECK_SLEEPS(MPI_Intercomm_merge(intercomm, rank % 2, &new_comm), check_and_free());
  MPI_Comm_free(&intercomm);
  CHECK_SLEEPS(MPI_Comm_free(&local_group));
  MPI_Group_free(&group);
}

TEST_CASE_FIXTURE(world_fixture, "windows") {
  const int last = size - 1;
  const int_vector sent = make_sequence(large_count, 7);
  int* local_data = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  const auto put = [&](int element_count, int target) {
    MPI_Put(sent.data(), element_count, MPI_INT, target, 0, element_count, MPI_INT, window);
  };
  CHECK_SLEEPS(MPI_Win_allocate(large_count * sizeof(int), sizeof(int), MPI_INFO_NULL, world,
                                static_cast<void*>(&local_data), &window));
  CHECK_SLEEPS(MPI_Win_fence(0, window));
  CHECK_SLEEPS(rank == 0 ? put(large_count, last) : void(),
               MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
  if (rank == last) CHECK(local_data[large_count - 1] == large_count + 6);

  // First the target is outside MPI. Then it sleeps in a barrier, and the origin is late.
  const auto run_epoch = [&](int element_count, int target) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    put(element_count, target);
    MPI_Win_flush(target, window);
    MPI_Win_unlock(target, window);
  };
  CHECK_SLEEPS(rank == 0 ? run_epoch(1, last) : void(), MPI_Barrier(world));
  CHECK_SLEEPS(rank == last ? run_epoch(large_count, 0) : void(), MPI_Barrier(world));
  if (rank == 0) CHECK(local_data[large_count - 1] == large_count + 6);
  CHECK_SLEEPS(MPI_Win_lock_all(0, window), rank == 0 ? put(1, last) : void(),
               MPI_Win_flush_all(window), MPI_Win_unlock_all(window), MPI_Barrier(world));

  MPI_Group world_group = MPI_GROUP_NULL;
  MPI_Group peer_group = MPI_GROUP_NULL;
  MPI_Comm_group(world, &world_group);
  const int peer = rank == 0 ? last : 0;
  MPI_Group_incl(world_group, 1, &peer, &peer_group);
  const auto expose = [&] { MPI_Win_post(peer_group, 0, window), MPI_Win_wait(window); };
  const auto access = [&] {
    MPI_Win_start(peer_group, 0, window), put(1, peer), MPI_Win_complete(window);
  };
  CHECK_SLEEPS(rank == 0 ? expose() : rank == last ? access() : void());
  CHECK_SLEEPS(rank == 0 ? access() : rank == last ? expose() : void());
  MPI_Group_free(&peer_group);
  MPI_Group_free(&world_group);
  CHECK_SLEEPS(MPI_Win_free(&window));
}

TEST_CASE_FIXTURE(world_fixture, "files") {
  int root_pid = getpid();
  MPI_Bcast(&root_pid, 1, MPI_INT, 0, world);
  const std::string path =
      std::filesystem::temp_directory_path() / ("doze-" + std::to_string(root_pid));
  MPI_File file = MPI_FILE_NULL;
  int received = -1;
  constexpr int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  CHECK_SLEEPS(MPI_File_open(world, path.c_str(), mode, MPI_INFO_NULL, &file));
  CHECK_SLEEPS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  CHECK_SLEEPS(MPI_File_set_size(file, 4 * MPI_Offset{size}));
  CHECK_SLEEPS(MPI_File_write_at_all(file, rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  CHECK_SLEEPS(MPI_File_sync(file), MPI_Barrier(world));
  CHECK_SLEEPS(
      MPI_File_read_at_all(file, size - 1 - rank, &received, 1, MPI_INT, MPI_STATUS_IGNORE));
  CHECK(received == size - 1 - rank);
  CHECK_SLEEPS(MPI_File_close(&file));
}

}  // namespace raw_mpi
