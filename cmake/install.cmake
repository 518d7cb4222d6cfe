# Installs the headers, the library, and the files by which CMake and pkg-config find them.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(DIRECTORY include/tracejit TYPE INCLUDE)
install(TARGETS tracejit EXPORT TraceJIT INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/TraceJIT)
install(EXPORT TraceJIT NAMESPACE TraceJIT:: FILE TraceJITTargets.cmake DESTINATION ${package_dir})
install(FILES cmake/TraceJITConfig.cmake cmake/TraceJITAddModel.cmake DESTINATION ${package_dir})
write_basic_package_version_file(TraceJITConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/TraceJITConfigVersion.cmake DESTINATION ${package_dir})

# Paths in tracejit.pc are relative to that file, so that `cmake --install --prefix` works.
file(RELATIVE_PATH libdir_to_includedir
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tracejit.pc.in tracejit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tracejit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
