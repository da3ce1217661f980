# DOZE_FAST_TEST_BUILD: builds the tests and samples at -O0 and with Asio precompiled, which takes
# about half the time. The libraries keep the optimization level of the build type.

add_library(doze_precompiled_asio OBJECT ${CMAKE_CURRENT_LIST_DIR}/precompiled_asio.cpp)
target_link_libraries(doze_precompiled_asio PRIVATE doze::core)
target_compile_options(doze_precompiled_asio PRIVATE -O0)
target_precompile_headers(doze_precompiled_asio PRIVATE
  <utility> <boost/asio.hpp> <boost/asio/experimental/awaitable_operators.hpp>
  <filesystem> <print> <random> <thread>)

# Applies to each target in `directory` and below, unless it has the property DOZE_KEEP_OPTIONS.
function(enable_fast_build directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    get_target_property(keeps_options ${target} DOZE_KEEP_OPTIONS)
    if(keeps_options OR type MATCHES "INTERFACE_LIBRARY|UTILITY" OR target STREQUAL doze_precompiled_asio)
      continue()
    endif()
    target_compile_options(${target} PRIVATE -O0)
    # A target that sets its own macros may be configuring Asio.
    get_target_property(definitions ${target} COMPILE_DEFINITIONS)
    get_target_property(libraries ${target} LINK_LIBRARIES)
    if(type MATCHES "EXECUTABLE|OBJECT_LIBRARY" AND NOT definitions MATCHES "BOOST_"
       AND libraries MATCHES "doze(::|_)(mpi|rdma)")
      target_precompile_headers(${target} REUSE_FROM doze_precompiled_asio)
    endif()
  endforeach()
  get_directory_property(subdirectories DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(subdirectory ${subdirectories})
    enable_fast_build(${subdirectory})
  endforeach()
endfunction()

# One sample stays optimized, so that the templates in doze's headers are also tested that way.
if(TARGET doze_tour AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT DOZE_SANITIZE)
  set_target_properties(doze_tour PROPERTIES DOZE_KEEP_OPTIONS ON)
endif()
enable_fast_build(${PROJECT_SOURCE_DIR}/samples)
enable_fast_build(${PROJECT_SOURCE_DIR}/tests)
