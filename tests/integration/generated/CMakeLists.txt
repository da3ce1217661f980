# The interpreter of generated programs. It links only MPI, and both executables share its objects.
add_library(doze_generator OBJECT
  buffer.cpp
  collective_calls.cpp
  collective_steps.cpp
  communicator_steps.cpp
  interpreter.cpp
  main.cpp
  messages.cpp
  mpi_defects.cpp
  point_to_point_steps.cpp
  program.cpp
  raw_wait.cpp
  watchdog.cpp
  window_steps.cpp
  yield_timer.cpp)
target_link_libraries(doze_generator PUBLIC MPI::MPI_CXX Threads::Threads)
enable_unity_build(doze_generator 0)
# Only the loops that fill and hash buffers repay the time that it takes to optimize them.
target_compile_options(doze_generator PUBLIC -O0)
set_source_files_properties(buffer.cpp PROPERTIES COMPILE_OPTIONS -O2)

add_executable(doze_generated_plain async_api_none.cpp)
target_link_libraries(doze_generated_plain PRIVATE doze_generator doze_finalize_together)

add_executable(doze_generated_library async_api_doze.cpp)
target_link_libraries(doze_generated_library
                      PRIVATE doze::mpi doze::transport doze_generator doze_finalize_together)

# Builds all that compare-modes runs.
add_custom_target(doze_generated DEPENDS doze_generated_plain doze_generated_library doze::command)

# The scripts read this file from the build directory.
string(REGEX MATCH "Open MPI v[0-9]+|MPICH Version:[\t ]*[0-9]+|MVAPICH|Intel" mpi_id "${mpi_name}")
string(REGEX REPLACE " Version:[\t ]*| v" " " mpi_id "${mpi_id}")
list(JOIN network_transports " " transport_words)
file(GENERATE OUTPUT configuration.bash CONTENT "\
mpi_id='${mpi_id}'
network_transports=(${transport_words})
mpirun='${MPIEXEC_EXECUTABLE}'
launcher='$<TARGET_FILE:doze::command>'
plain_executable='$<TARGET_FILE:doze_generated_plain>'
library_executable='$<TARGET_FILE:doze_generated_library>'
")

# The remaining arguments are the seed range and options of compare-modes.
function(add_generated_test name transport rank_count)
  add_mpi_test(${name}.${transport} ${CMAKE_CURRENT_SOURCE_DIR}/compare-modes ${PROJECT_BINARY_DIR}
               ${transport} ${rank_count} ${ARGN})
endfunction()

list(GET network_transports 0 network_transport)
add_generated_test(2_ranks shm 2 1 12)
add_generated_test(5_ranks pipelined 5 13 20)
add_generated_test(3_ranks ${network_transport}:2 3 21 26)
add_generated_test(threads shm 3 27 30 --threads=3)
