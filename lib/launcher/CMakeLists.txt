add_executable(doze_command command.cpp executable.cpp)
add_executable(doze::command ALIAS doze_command)
add_dependencies(doze_command doze_pmpi)
target_include_directories(doze_command PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(doze_command PRIVATE doze::core ${CMAKE_DL_LIBS})
string(REGEX MATCH "[^\n,]*" mpi_name "${MPI_CXX_LIBRARY_VERSION_STRING}")
string(REGEX REPLACE "[\t ]+" " " mpi_name "${mpi_name}")
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(doze_command PRIVATE
  DOZE_VERSION="${PROJECT_VERSION}"
  DOZE_MPI_NAME="${mpi_name}"
  DOZE_TO_LIBRARIES="${to_libraries}"
  DOZE_PMPI_FILE="$<TARGET_SONAME_FILE_NAME:doze_pmpi>"
  DOZE_MPI_FILE="$<TARGET_SONAME_FILE_NAME:doze_mpi>"
  DOZE_TRANSPORT_FILE="$<TARGET_SONAME_FILE_NAME:doze_transport>")
set_target_properties(doze_command PROPERTIES
  OUTPUT_NAME doze
  EXPORT_NAME command
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR}
  INSTALL_RPATH $ORIGIN/${to_libraries})
install(TARGETS doze_command EXPORT doze-targets)
install(FILES ${PROJECT_SOURCE_DIR}/docs/doze.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
