add_executable(doze_rdma_bench main.cpp variants.cpp)
target_include_directories(doze_rdma_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/tests/integration)
target_link_libraries(doze_rdma_bench PRIVATE doze::rdma)
