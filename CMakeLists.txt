cmake_minimum_required(VERSION 4.4)
project(doze VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "MPI and RDMA in a Boost.Asio io_context that sleeps while it waits")

option(DOZE_MPI "Build doze::mpi" ON)
option(DOZE_RDMA "Build doze::rdma" ON)
option(DOZE_WERROR "Treat warnings in doze's own code as errors" OFF)
set(DOZE_SANITIZE "" CACHE STRING "Sanitizers for doze's own code, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests, the benchmark and the samples" ON)
  option(DOZE_FAST_TEST_BUILD "Build the tests and samples at -O0, with Asio precompiled" OFF)
  option(DOZE_LINT "Add the static checks as tests with the label lint" OFF)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()

set(minimum_version_GNU 16)
set(minimum_version_Clang 22)
if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS "${minimum_version_${CMAKE_CXX_COMPILER_ID}}")
  message(FATAL_ERROR "doze needs GCC 16 or Clang 22, and ${CMAKE_CXX_COMPILER} is version ${CMAKE_CXX_COMPILER_VERSION}")
endif()

include(GNUInstallDirs)
find_package(Boost 1.81 REQUIRED CONFIG)
find_package(Threads REQUIRED)
if(DOZE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Omit MPI's deprecated C++ bindings")
  set(MPI_DETERMINE_LIBRARY_VERSION ON)
  find_package(MPI 3.1 REQUIRED COMPONENTS CXX)
endif()

# These settings are local to doze's directories: a consumer inherits none of them.
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wold-style-cast
                    $<$<BOOL:${DOZE_WERROR}>:-Werror>)
if(DOZE_SANITIZE)
  add_compile_definitions(DOZE_ENABLE_ASSERTIONS)
  add_compile_options(-fsanitize=${DOZE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${DOZE_SANITIZE})
endif()

add_subdirectory(lib)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(samples)
  add_subdirectory(tests)
endif()
