include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/reelfeed)
install(TARGETS reelfeed reelfeed_static EXPORT reelfeed)
install(DIRECTORY include/reelfeed TYPE INCLUDE)
install(EXPORT reelfeed NAMESPACE reelfeed:: FILE reelfeedConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(reelfeedConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/reelfeedConfigVersion.cmake DESTINATION ${package_dir})

# Paths are relative to the .pc file, so that the prefix can be chosen when installing.
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN library_dependencies_modules " " pc_requires)
list(JOIN library_dependencies_files " " pc_files)
configure_file(cmake/reelfeed.pc.in reelfeed.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/reelfeed.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
