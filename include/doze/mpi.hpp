// MPI as Asio operations. CMake target: doze::mpi.
#pragma once

#include <doze/cancel_after.hpp>
#include <doze/context.hpp>
#include <doze/mpi/communicator.hpp>
#include <doze/mpi/drain.hpp>
#include <doze/mpi/dynamic.hpp>
#include <doze/mpi/environment.hpp>
#include <doze/mpi/file.hpp>
#include <doze/mpi/members.hpp>
#include <doze/mpi/poke.hpp>
#include <doze/mpi/progress_guard.hpp>
#include <doze/mpi/request.hpp>
#include <doze/mpi/request_group.hpp>
#include <doze/mpi/window.hpp>
#include <doze/wake_source.hpp>
