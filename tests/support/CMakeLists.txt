# Every test program links this target. Tests may include the libraries' private headers.
add_library(doze_test_support INTERFACE)
target_include_directories(doze_test_support INTERFACE
  ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/tests/integration ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(doze_test_support INTERFACE doze::core doctest::doctest)

if(DOZE_MPI)
  add_library(doze_finalize_together OBJECT finalize_together.cpp)
  target_link_libraries(doze_finalize_together PRIVATE MPI::MPI_CXX)
endif()
