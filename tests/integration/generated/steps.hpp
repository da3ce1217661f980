// The kinds of step. Every rank calls a step's function, whether or not it participates.
#pragma once

#include "interpreter.hpp"
#include "mpi_defects.hpp"

namespace generated {

// point_to_point_steps.cpp
void run_transfer(interpreter& self);
void run_ping_pong(interpreter& self);
void run_shift(interpreter& self);
void run_exchange(interpreter& self);
void run_persistent_ring(interpreter& self);
void run_fan_in(interpreter& self);
void run_flood(interpreter& self);
void run_cancellation(interpreter& self);
/// Makes the participants of the step just run wait for one of them, which may still be in it.
void run_dependency_chain(interpreter& self);

// collective_steps.cpp
void run_collectives(interpreter& self);

// communicator_steps.cpp
void create_communicator(interpreter& self);
void free_communicators(interpreter& self);
/// The caller frees the result. `ranks` must be members of the intracommunicator `comm`.
MPI_Group make_group(const communicator& comm, const rank_list& ranks);

// window_steps.cpp
void run_window_epoch(interpreter& self);
void free_windows(interpreter& self);

inline bool has_several_members(const communicator& comm) { return comm.get_members().size() > 1; }

inline bool is_intra_with_several_members(const communicator& comm) {
  return !comm.is_inter() && has_several_members(comm);
}

}  // namespace generated
