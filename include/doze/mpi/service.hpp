// Jobs and replies between one rank, the dispatcher, and all other ranks, its workers.
//
// Both sides require a communicator that carries no other messages, and must be used from one
// thread or strand.
#pragma once

#include <doze/mpi/dispatcher.hpp>
#include <doze/mpi/worker.hpp>
