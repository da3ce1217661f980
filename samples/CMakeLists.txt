if(DOZE_MPI)
  add_executable(doze_tour tour.cpp)
  target_link_libraries(doze_tour PRIVATE doze::mpi)
endif()
