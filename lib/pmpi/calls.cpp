// The table of the calls that have wrappers. Any other is MPI's own, and a wait for its request
// uses timer polling.
#include "pmpi/define_wrapper.hpp"
#include "pmpi/request_wrappers.hpp"
#include "pmpi/window_wrappers.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names.
// clang-format off

// Point to point.
#define MESSAGE data, count, type, peer, tag, comm
#define SEND send_to(comm, peer, tag, count, type)
#define RECEIVE receive_from(comm, peer, tag)
#define SEND_RECEIVE receive_from(comm, source, source_tag), SEND
CALL_C(MPI_Send, (MESSAGE), block(real, SEND))
CALL_C(MPI_Ssend, (MESSAGE), block(real, SEND))
CALL_C(MPI_Rsend, (MESSAGE), block(real, SEND))
CALL_C(MPI_Bsend, (MESSAGE), block(real, SEND))
CALL_C(MPI_Recv, (MESSAGE, status), receive(real, status, RECEIVE))
CALL_C(MPI_Mrecv, (data, count, type, message, status), receive_matched(real, message))
CALL_C(MPI_Sendrecv, (data, count, type, peer, tag, receive_buffer, receive_count, receive_type, source, source_tag, comm, status),
       receive(opaque_call{real}, status, SEND_RECEIVE))
CALL_C(MPI_Sendrecv_replace, (data, count, type, peer, tag, source, source_tag, comm, status), receive(opaque_call{real}, status, SEND_RECEIVE))
CALL(MPI_Probe, (peer, tag, comm, status), probe(real, comm, peer, tag, nullptr, status))
CALL(MPI_Mprobe, (peer, tag, comm, message, status), probe(real, comm, peer, tag, message, status))
CALL(MPI_Iprobe, (peer, tag, comm, flag, status), test_probe(real, comm, peer, flag, nullptr, status))
CALL(MPI_Improbe, (peer, tag, comm, flag, message, status), test_probe(real, comm, peer, flag, message, status))
CALL_C(MPI_Buffer_detach, (address, size), detach_buffer(real))

CALL_C(MPI_Isend, (MESSAGE, request), start(real, request, SEND))
CALL_C(MPI_Issend, (MESSAGE, request), start(real, request, SEND))
CALL_C(MPI_Irsend, (MESSAGE, request), start(real, request, SEND))
CALL_C(MPI_Ibsend, (MESSAGE, request), start(real, request, SEND))
CALL_C(MPI_Irecv, (MESSAGE, request), start(real, request, RECEIVE))
CALL_C(MPI_Imrecv, (data, count, type, message, request), start_matched(real, message, request))
CALL_C(MPI_Send_init, (MESSAGE, request), create_persistent(real, request, SEND))
CALL_C(MPI_Ssend_init, (MESSAGE, request), create_persistent(real, request, SEND))
CALL_C(MPI_Rsend_init, (MESSAGE, request), create_persistent(real, request, SEND))
CALL_C(MPI_Bsend_init, (MESSAGE, request), create_persistent(real, request, SEND))
CALL_C(MPI_Recv_init, (MESSAGE, request), create_persistent(real, request, RECEIVE))
#if MPI_VERSION >= 4
CALL_C(MPI_Isendrecv, (data, count, type, peer, tag, receive_buffer, receive_count, receive_type, source, source_tag, comm, request),
       start(opaque_call{real}, request, SEND_RECEIVE))
CALL_C(MPI_Isendrecv_replace, (data, count, type, peer, tag, source, source_tag, comm, request), start(opaque_call{real}, request, SEND_RECEIVE))
#endif

// Requests.
#define ONE make_span(request, 1), status, MPI_STATUS_IGNORE
#define ONE_OF make_span(requests, count), status, MPI_STATUS_IGNORE
#define SEVERAL make_span(requests, count), statuses, MPI_STATUSES_IGNORE
CALL(MPI_Start, (request), start_persistent(real, make_span(request, 1)))
CALL(MPI_Startall, (count, requests), start_persistent(real, make_span(requests, count)))
CALL(MPI_Wait, (request, status), wait(real, ONE))
CALL(MPI_Waitall, (count, requests, statuses), wait(real, SEVERAL))
CALL(MPI_Waitany, (count, requests, index, status), wait(real, ONE_OF, {nullptr, index}))
CALL(MPI_Waitsome, (count, requests, result_count, indices, statuses), wait(real, SEVERAL, {nullptr, indices, result_count}))
CALL(MPI_Test, (request, flag, status), test(real, ONE, {flag}))
CALL(MPI_Testall, (count, requests, flag, statuses), test(real, SEVERAL, {flag}))
CALL(MPI_Testany, (count, requests, index, flag, status), test(real, ONE_OF, {flag, index}))
CALL(MPI_Testsome, (count, requests, result_count, indices, statuses), test(real, SEVERAL, {nullptr, indices, result_count}))
CALL(MPI_Request_get_status, (request, flag, status), test_flag(real, flag))
CALL(MPI_Request_free, (request), free_request(real, request))
CALL(MPI_Cancel, (request), cancel(real, request))
CALL(MPI_Grequest_complete, (request), interrupt_waits(real))

// Collectives. Each refers to its row of collective_table.
#define ROW(name) collective(collective_table::name, comm)
#define SIZED_ROW(name) collective(collective_table::name, comm, count, type)
#define REDUCED send_buffer, receive_buffer, count, type, op
#define UNIFORM send_buffer, send_count, send_type, receive_buffer, count, type
#define GATHERED send_buffer, send_count, send_type, receive_buffer, counts, displacements, type
#define VARYING send_buffer, send_counts, send_displacements, send_type, receive_buffer, counts, displacements, type
CALL(MPI_Barrier, (comm), block(real, ROW(barrier_collective)))
CALL(MPI_Ibarrier, (comm, request), start(real, request, ROW(barrier_collective)))
COLLECTIVE(MPI_Bcast, MPI_Ibcast, (data, count, type, root, comm), collective(collective_table::broadcast, comm, root < 0 ? 0 : count, type, root))
COLLECTIVE(MPI_Scatter, MPI_Iscatter, (UNIFORM, root, comm), scatter(comm, root, send_count, send_type, count, type))
COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, (send_buffer, counts, displacements, send_type, receive_buffer, count, type, root, comm), ROW(scatterv))
COLLECTIVE(MPI_Reduce, MPI_Ireduce, (REDUCED, root, comm), ROW(reduce))
COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, (REDUCED, comm), SIZED_ROW(allreduce))
COLLECTIVE(MPI_Scan, MPI_Iscan, (REDUCED, comm), ROW(scan))
COLLECTIVE(MPI_Exscan, MPI_Iexscan, (REDUCED, comm), ROW(exscan))
COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, (send_buffer, receive_buffer, counts, type, op, comm), ROW(reduce_scatter))
COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, (REDUCED, comm), SIZED_ROW(reduce_scatter_block))
COLLECTIVE(MPI_Gather, MPI_Igather, (UNIFORM, root, comm), ROW(gather))
COLLECTIVE(MPI_Gatherv, MPI_Igatherv, (GATHERED, root, comm), ROW(gatherv))
COLLECTIVE(MPI_Allgather, MPI_Iallgather, (UNIFORM, comm), SIZED_ROW(allgather))
COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, (GATHERED, comm), ROW(allgatherv))
COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, (UNIFORM, comm), SIZED_ROW(alltoall))
COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, (VARYING, comm), ROW(alltoallv))
COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw, (VARYING, comm), ROW(alltoallw))
COLLECTIVE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, (UNIFORM, comm), ROW(neighbor_allgather))
COLLECTIVE(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, (GATHERED, comm), ROW(neighbor_allgatherv))
COLLECTIVE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, (UNIFORM, comm), ROW(neighbor_alltoall))
COLLECTIVE(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, (VARYING, comm), ROW(neighbor_alltoallv))
COLLECTIVE(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, (VARYING, comm), ROW(neighbor_alltoallw))

// Communicators and topologies.
#define CREATE block(real, collective(comm))
CALL(MPI_Comm_dup, (comm, result), CREATE)
CALL(MPI_Comm_dup_with_info, (comm, info, result), CREATE)
CALL(MPI_Comm_idup, (comm, result, request), start(real, request, collective(comm)))
CALL(MPI_Comm_create, (comm, group, result), CREATE)
CALL(MPI_Comm_split, (comm, color, key, result), CREATE)
CALL(MPI_Comm_split_type, (comm, kind, key, info, result), CREATE)
CALL(MPI_Intercomm_merge, (comm, high, result), CREATE)
CALL(MPI_Cart_create, (comm, count, extents, periodic, reorder, result), CREATE)
CALL(MPI_Cart_sub, (comm, remaining, result), CREATE)
CALL(MPI_Graph_create, (comm, count, index, edges, reorder, result), CREATE)
CALL(MPI_Dist_graph_create, (comm, count, sources, degrees, targets, weights, info, reorder, result), CREATE)
CALL(MPI_Dist_graph_create_adjacent, (comm, count, sources, source_weights, other_count, targets, weights, info, reorder, result), CREATE)
CALL(MPI_Comm_create_group, (comm, group, tag, result), block_externally(real, collective(comm)))
CALL(MPI_Intercomm_create, (comm, leader, bridge, other, tag, result), block_externally(real, collective(MPI_COMM_WORLD)))
CALL(MPI_Comm_accept, (port, info, root, comm, result), block_externally(real, collective(comm)))
CALL(MPI_Comm_connect, (port, info, root, comm, result), block_externally(real, collective(comm)))
CALL(MPI_Comm_spawn, (program, arguments, count, info, root, comm, result, codes), block_externally(real, collective(comm)))
CALL(MPI_Comm_spawn_multiple, (count, programs, arguments, sizes, infos, root, comm, result, codes), block_externally(real, collective(comm)))
#if MPI_VERSION >= 4
CALL(MPI_Comm_idup_with_info, (comm, info, result, request), start(real, request, collective(comm)))
#endif
#ifdef MPI_SESSION_NULL
CALL(MPI_Comm_create_from_group, (group, tag, info, handler, result), block_externally(real, collective(MPI_COMM_WORLD)))
CALL(MPI_Intercomm_create_from_groups, (group, leader, others, other, tag, info, handler, result), block_externally(real, collective(MPI_COMM_WORLD)))
#endif

// Windows.
#define ANY MPI_ANY_SOURCE
#define TARGET rank, offset, count, type
CALL_C(MPI_Win_create, (base, size, unit, info, comm, result), create_window(real, comm, result))
CALL_C(MPI_Win_allocate, (size, unit, info, comm, base, result), create_window(real, comm, result))
CALL_C(MPI_Win_allocate_shared, (size, unit, info, comm, base, result), create_window(real, comm, result))
CALL(MPI_Win_create_dynamic, (info, comm, result), create_window(real, comm, result))
CALL(MPI_Win_free, (window), block_on_window(real, window != nullptr ? *window : MPI_WIN_NULL, true))
CALL(MPI_Win_fence, (assertion, window), block_on_window(real, window))
CALL(MPI_Win_set_info, (window, info), block_on_window(real, window))
CALL(MPI_Win_post, (group, assertion, window), release(real, window, ANY))
CALL(MPI_Win_start, (group, assertion, window), access(real, window, ANY))
CALL(MPI_Win_complete, (window), release(real, window, ANY))
CALL(MPI_Win_wait, (window), access(real, window, ANY))
CALL(MPI_Win_test, (window, flag), test_flag(real, flag))
CALL(MPI_Win_lock, (kind, rank, assertion, window), access(real, window, rank))
CALL(MPI_Win_unlock, (rank, window), release(real, window, rank))
CALL(MPI_Win_flush, (rank, window), access(real, window, rank))
CALL(MPI_Win_flush_local, (rank, window), access(real, window, rank))
CALL(MPI_Win_lock_all, (assertion, window), access(real, window, ANY))
CALL(MPI_Win_unlock_all, (window), release(real, window, ANY))
CALL(MPI_Win_flush_all, (window), access(real, window, ANY))
CALL(MPI_Win_flush_local_all, (window), access(real, window, ANY))
CALL_C(MPI_Put, (data, other_count, other_type, TARGET, window), access(real, window, rank))
CALL_C(MPI_Get, (data, other_count, other_type, TARGET, window), access(real, window, rank))
CALL_C(MPI_Accumulate, (data, other_count, other_type, TARGET, op, window), access(real, window, rank))
CALL_C(MPI_Get_accumulate, (data, other_count, other_type, result, result_count, result_type, TARGET, op, window), access(real, window, rank))
CALL(MPI_Fetch_and_op, (data, result, type, rank, offset, op, window), access(real, window, rank))
CALL(MPI_Compare_and_swap, (data, expected, result, type, rank, offset, window), access(real, window, rank))
#define START_ACCESS start_access(real, request, window, rank)
CALL_C(MPI_Rput, (data, other_count, other_type, TARGET, window, request), START_ACCESS)
CALL_C(MPI_Rget, (data, other_count, other_type, TARGET, window, request), START_ACCESS)
CALL_C(MPI_Raccumulate, (data, other_count, other_type, TARGET, op, window, request), START_ACCESS)
CALL_C(MPI_Rget_accumulate, (data, other_count, other_type, result, result_count, result_type, TARGET, op, window, request), START_ACCESS)

// Files.
#define ON_FILE block_on_file(real, file)
CALL(MPI_File_open, (comm, path, mode, info, result), open_file(real, comm, result))
CALL(MPI_File_close, (file), block_on_file(real, file != nullptr ? *file : MPI_FILE_NULL, true))
CALL(MPI_File_set_view, (file, offset, unit, view, representation, info), ON_FILE)
CALL(MPI_File_set_size, (file, size), ON_FILE)
CALL(MPI_File_preallocate, (file, size), ON_FILE)
CALL(MPI_File_set_info, (file, info), ON_FILE)
CALL(MPI_File_set_atomicity, (file, flag), ON_FILE)
CALL(MPI_File_sync, (file), ON_FILE)
CALL(MPI_File_seek_shared, (file, offset, whence), ON_FILE)
CALL_C(MPI_File_read_all, (file, data, count, type, status), ON_FILE)
CALL_C(MPI_File_write_all, (file, data, count, type, status), ON_FILE)
CALL_C(MPI_File_read_at_all, (file, offset, data, count, type, status), ON_FILE)
CALL_C(MPI_File_write_at_all, (file, offset, data, count, type, status), ON_FILE)
CALL_C(MPI_File_read_ordered, (file, data, count, type, status), ON_FILE)
CALL_C(MPI_File_write_ordered, (file, data, count, type, status), ON_FILE)
CALL_C(MPI_File_read_all_begin, (file, data, count, type), ON_FILE)
CALL_C(MPI_File_write_all_begin, (file, data, count, type), ON_FILE)
CALL_C(MPI_File_read_at_all_begin, (file, offset, data, count, type), ON_FILE)
CALL_C(MPI_File_write_at_all_begin, (file, offset, data, count, type), ON_FILE)
CALL_C(MPI_File_read_ordered_begin, (file, data, count, type), ON_FILE)
CALL_C(MPI_File_write_ordered_begin, (file, data, count, type), ON_FILE)
#define END_OF_SPLIT block_with_polling(real)
CALL(MPI_File_read_all_end, (file, data, status), END_OF_SPLIT)
CALL(MPI_File_write_all_end, (file, data, status), END_OF_SPLIT)
CALL(MPI_File_read_at_all_end, (file, data, status), END_OF_SPLIT)
CALL(MPI_File_write_at_all_end, (file, data, status), END_OF_SPLIT)
// These call collectives of their own, which must not count as the program's.
#define START_ON_FILE run_and_update(real, [](handle_registry&) {})
CALL_C(MPI_File_iread_all, (file, data, count, type, request), START_ON_FILE)
CALL_C(MPI_File_iwrite_all, (file, data, count, type, request), START_ON_FILE)
CALL_C(MPI_File_iread_at_all, (file, offset, data, count, type, request), START_ON_FILE)
CALL_C(MPI_File_iwrite_at_all, (file, offset, data, count, type, request), START_ON_FILE)

// clang-format on
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
