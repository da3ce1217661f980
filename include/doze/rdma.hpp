// Includes all headers of doze::rdma.
#pragma once

#include <doze/cancel_after.hpp>
#include <doze/context.hpp>
#include <doze/rdma/acceptor.hpp>
#include <doze/rdma/completion_channel.hpp>
#include <doze/rdma/completion_queue.hpp>
#include <doze/rdma/connection.hpp>
#include <doze/rdma/device.hpp>
#include <doze/rdma/error.hpp>
#include <doze/rdma/event_monitor.hpp>
#include <doze/rdma/memory_region.hpp>
