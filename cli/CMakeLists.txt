file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(tracejit_cli ${cli_sources})
add_executable(TraceJIT::cli ALIAS tracejit_cli)
target_link_libraries(tracejit_cli PRIVATE TraceJIT::tracejit)

# The path to the library is relative, so that an installed tree can be moved.
file(RELATIVE_PATH bindir_to_libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tracejit_cli PROPERTIES
  OUTPUT_NAME tracejit
  EXPORT_NAME cli
  INSTALL_RPATH $ORIGIN/${bindir_to_libdir})
install(TARGETS tracejit_cli EXPORT TraceJIT)
