# doze::mpi has the wrappers, which notify other ranks. doze::pmpi also lets them sleep.
target_sources(doze_mpi PRIVATE
  blocking_call_driver.cpp call_sleeper.cpp calls.cpp hooks.cpp life_cycle.cpp linkage.cpp
  mpi_lock_hook.cpp)
# The library's own calls of MPI_ functions must reach a profiler that precedes the wrappers.
doze_skip_unity(doze_mpi calls.cpp life_cycle.cpp)
set_property(SOURCE calls.cpp life_cycle.cpp TARGET_DIRECTORY doze_mpi
             PROPERTY COMPILE_OPTIONS -fsemantic-interposition $<$<CONFIG:Release>:-O2>)

doze_library(pmpi enable_sleep.cpp)
target_link_libraries(doze_pmpi PUBLIC doze::transport)
doze_link_first(pmpi)
