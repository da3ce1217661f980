# Variables and functions for the CMakeLists.txt files of the tests.

set(expect_output ${CMAKE_CURRENT_LIST_DIR}/expect-output)
set(launch_ranks ${CMAKE_CURRENT_LIST_DIR}/launch-ranks ${MPIEXEC_EXECUTABLE})
# Matches doctest's summary if the filter selected at least one test case.
set(doctest_passed "test cases: +[1-9]")
set(mpi_name "${MPI_CXX_LIBRARY_VERSION_STRING}")
# Tests that do not depend on the MPI implementation run only with Debian's Open MPI.
string(REGEX MATCH "\\.openmpi$" is_main_build "${MPI_CXX_COMPILER}")

# The transports between hosts that this MPI implementation supports.
if(mpi_name MATCHES "Open MPI")
  set(network_transports tcp ucx ofi)
elseif(mpi_name MATCHES "Intel")
  set(network_transports tcp)
elseif(mpi_name MATCHES "MPICH Version:[\t ]*4")
  set(network_transports ucx)
else()
  set(network_transports ucx ofi)
endif()

# A command prefix for jobs with more ranks than cores. Without it, each of Open MPI's blocking
# calls spins for whole time slices.
set(yield_in_open_mpi env OMPI_MCA_mpi_yield_when_idle=1)
# Selects the test cases that check results only, and so apply to every transport.
set(operation_tests_filter
    "--source-file=*/messages.cpp,*/probes.cpp,*/persistent.cpp,*/collectives.cpp,*/one_sided.cpp")

# Clang warns about doctest's use of __COUNTER__ and <ciso646>.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  target_compile_options(doctest::doctest INTERFACE -Wno-c2y-extensions -Wno-cpp)
endif()

# Compiles the target's sources in batches of batch_size, which share their Asio instantiations.
function(enable_unity_build target batch_size)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${batch_size})
  # GCC treats the included sources as headers, and warns about their unnamed namespaces.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# Adds the test DIRECTORY.name, whose command starts MPI ranks. The MPI libraries leak by design.
# The test runs alone unless allow_parallel_tests is set, which suits tests that mostly sleep.
function(add_mpi_test name)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME directory_name)
  add_test(NAME ${directory_name}.${name} COMMAND ${ARGN})
  set_tests_properties(${directory_name}.${name} PROPERTIES TIMEOUT 600
                       ENVIRONMENT ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0)
  if(NOT allow_parallel_tests)
    set_tests_properties(${directory_name}.${name} PROPERTIES RUN_SERIAL ON)
  endif()
endfunction()

# Adds the test DIRECTORY.name.transport, which runs the remaining arguments as one MPI job.
# The job must end with expected_result (success or failure), and its output must match pattern.
function(add_job_test name transport rank_count expected_result pattern)
  if(transport STREQUAL tcp AND mpi_name MATCHES MVAPICH)  # It cannot use TCP within a host.
    return()
  endif()
  add_mpi_test(${name}.${transport} ${expect_output} ${expected_result} ${pattern}
               ${launch_ranks} ${transport} ${rank_count} ${ARGN})
endfunction()

# Adds a test that runs a script of the current directory, with mpirun as its first argument.
function(add_script_test name script)
  add_mpi_test(${name} ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${MPIEXEC_EXECUTABLE} ${ARGN})
endfunction()
