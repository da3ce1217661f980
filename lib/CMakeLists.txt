# The libraries are always shared: the doorbell and the request table exist once per process.
function(doze_library name)
  add_library(doze_${name} SHARED ${ARGN})
  add_library(doze::${name} ALIAS doze_${name})
  target_compile_features(doze_${name} PUBLIC cxx_std_23)
  target_compile_options(doze_${name} PRIVATE -fno-semantic-interposition -fno-plt)
  target_link_options(doze_${name} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/lib/cmake/exports.map)
  target_include_directories(doze_${name}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  set_target_properties(doze_${name} PROPERTIES
    EXPORT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    UNITY_BUILD ON  # Parsing the standard headers takes longer than most of the sources.
    UNITY_BUILD_BATCH_SIZE 0
    INTERPROCEDURAL_OPTIMIZATION_RELEASE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    INSTALL_RPATH $ORIGIN
    INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS doze_${name} EXPORT doze-targets)
endfunction()

function(doze_skip_unity target)
  set_property(SOURCE ${ARGN} TARGET_DIRECTORY ${target} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# For a library that interposes others: it must precede them, and be loaded by a program that uses
# none of its symbols.
function(doze_link_first name)
  target_link_options(doze_${name} INTERFACE
                      -Wl,--push-state,--no-as-needed,$<TARGET_FILE:doze::${name}>,--pop-state)
endfunction()

doze_library(core
  os/biased_lock.cpp
  os/detailed_error.cpp
  os/log.cpp
  os/poller.cpp
  policy/settings.cpp
  ipc/doorbell.cpp
  ipc/job_identity.cpp
  ipc/shared_memory.cpp
  scheduler/blocking_driver.cpp
  scheduler/operation_pool.cpp
  scheduler/scheduler.cpp
  scheduler/scheduler_interface.cpp
  scheduler/sleep_log.cpp
  scheduler/stall_report.cpp
  scheduler/statistics.cpp
  scheduler/user_source.cpp)
target_link_libraries(doze_core PUBLIC Boost::headers Threads::Threads)

if(DOZE_MPI)
  add_subdirectory(mpi)
  add_subdirectory(transport)
  add_subdirectory(pmpi)
  add_subdirectory(launcher)
endif()

if(DOZE_RDMA)
  add_subdirectory(rdma)
endif()

include(cmake/packages.cmake)
