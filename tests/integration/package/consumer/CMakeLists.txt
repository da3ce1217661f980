# A user's project, outside doze's build.
cmake_minimum_required(VERSION 4.4)
project(consumer CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(DOZE_URL)
  include(FetchContent)
  FetchContent_Declare(doze GIT_REPOSITORY ${DOZE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(doze)
else()
  find_package(doze REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE doze::mpi doze::transport)
