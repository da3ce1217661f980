# doze::mpi observes MPI's polls. doze::transport only permits it to use MPI's descriptors.
target_sources(doze_mpi PRIVATE
  arming_session.cpp open_mpi.cpp sockets.cpp transport.cpp transport_monitor.cpp ucx_progress.cpp)
doze_skip_unity(doze_mpi sockets.cpp ucx_progress.cpp)  # Each redeclares another library's function.

doze_library(transport linked_transport.cpp)
target_link_libraries(doze_transport PUBLIC doze::mpi)
doze_link_first(transport)

# Only the headers are needed: doze calls these libraries if MPI has loaded them.
function(doze_add_transport name header source)
  find_path(DOZE_${name}_INCLUDE_DIR ${header})
  option(DOZE_${name} "Sleep on the descriptors of ${name}, if its headers are installed" ON)
  if(DOZE_${name} AND DOZE_${name}_INCLUDE_DIR)
    target_sources(doze_mpi PRIVATE ${source})
    doze_skip_unity(doze_mpi ${source})
    target_include_directories(doze_mpi SYSTEM PRIVATE ${DOZE_${name}_INCLUDE_DIR})
    target_compile_definitions(doze_mpi PRIVATE DOZE_WITH_${name}=1)
  else()
    message(STATUS "doze::transport is built without ${name}")
    target_compile_definitions(doze_mpi PRIVATE DOZE_WITH_${name}=0)
  endif()
endfunction()
doze_add_transport(UCX ucp/api/ucp.h ucx.cpp)
doze_add_transport(LIBFABRIC rdma/fi_domain.h fabric.cpp)
