# run.py --reference configures this directory alone, to build against an installed doze.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 4.4)
  project(doze_bench LANGUAGES CXX)
  set(CMAKE_CXX_STANDARD 23)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(MPI_DETERMINE_LIBRARY_VERSION ON)
  find_package(doze REQUIRED)
  add_library(doze_finalize_together OBJECT ../support/finalize_together.cpp)
  target_link_libraries(doze_finalize_together PRIVATE MPI::MPI_CXX)
endif()

add_library(doze_bench_workloads OBJECT
  program/command_line.cpp
  program/late_peer_workloads.cpp
  program/measurement.cpp
  program/mpi_backend.cpp
  program/pending_workloads.cpp
  program/thread_workloads.cpp
  program/throughput_workloads.cpp
  program/waiting_workloads.cpp)
target_link_libraries(doze_bench_workloads PUBLIC MPI::MPI_CXX Threads::Threads)
set_target_properties(doze_bench_workloads PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_library(doze_bench_plain_objects OBJECT program/plain_main.cpp)
target_link_libraries(doze_bench_plain_objects PUBLIC MPI::MPI_CXX)

add_library(doze_bench_library_objects OBJECT program/asio_backend.cpp program/library_main.cpp)
target_link_libraries(doze_bench_library_objects PUBLIC doze::mpi doze::transport)

add_custom_target(bench)
add_dependencies(bench doze::command)
foreach(program IN ITEMS plain library)
  # The second executable is for jobs between hosts, where MPICH 4.0 can hang in MPI_Finalize. Its
  # workaround wraps MPI_Init, so the first executable does without it.
  foreach(target IN ITEMS doze_bench_${program} doze_bench_${program}_hosts)
    add_executable(${target})
    target_link_libraries(${target} PRIVATE doze_bench_${program}_objects doze_bench_workloads)
    add_dependencies(bench ${target})
  endforeach()
  target_link_libraries(doze_bench_${program}_hosts PRIVATE doze_finalize_together ${CMAKE_DL_LIBS})
endforeach()

# The benchmark stays optimized in a build whose tests are not.
get_directory_property(targets BUILDSYSTEM_TARGETS)
set_target_properties(${targets} PROPERTIES DOZE_KEEP_OPTIONS ON)

# What builds.py needs to run the programs and to describe the toolchain.
string(REGEX MATCH "[^\n,]*" mpi_version "${MPI_CXX_LIBRARY_VERSION_STRING}")
file(GENERATE OUTPUT build.properties CONTENT "\
build_type=$<CONFIG>
sanitizers=${DOZE_SANITIZE}
compiler_id=${CMAKE_CXX_COMPILER_ID}
compiler_version=${CMAKE_CXX_COMPILER_VERSION}
compiler_path=${CMAKE_CXX_COMPILER}
boost_version=${Boost_VERSION}
doze_version=${doze_VERSION}
mpi_version=${mpi_version}
mpi_compiler=${MPI_CXX_COMPILER}
mpi_libraries=${MPI_CXX_LIBRARIES}
mpirun=${MPIEXEC_EXECUTABLE}
launcher=$<TARGET_FILE:doze::command>
")

find_package(Python3 3.11 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME bench.scripts COMMAND Python3::Interpreter -B -m unittest
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(bench.scripts PROPERTIES TIMEOUT 120)
endif()
