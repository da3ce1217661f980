# Defines doze::rdma_core, which stands for libibverbs and librdmacm, if both are installed.
find_path(DOZE_RDMA_CORE_INCLUDE_DIR rdma/rdma_cma.h)
find_library(DOZE_IBVERBS_LIBRARY ibverbs)
find_library(DOZE_RDMACM_LIBRARY rdmacm)

if(DOZE_RDMA_CORE_INCLUDE_DIR AND DOZE_IBVERBS_LIBRARY AND DOZE_RDMACM_LIBRARY
   AND NOT TARGET doze::rdma_core)
  add_library(doze::rdma_core INTERFACE IMPORTED GLOBAL)
  target_include_directories(doze::rdma_core INTERFACE ${DOZE_RDMA_CORE_INCLUDE_DIR})
  target_link_libraries(doze::rdma_core INTERFACE ${DOZE_RDMACM_LIBRARY} ${DOZE_IBVERBS_LIBRARY})
endif()
