# The libraries that users link, which export weir_ symbols and nothing else, and what `make install` installs.

include(CMakePackageConfigHelpers)

add_library(weir_shared SHARED $<TARGET_OBJECTS:weir_objects>)
target_link_libraries(weir_shared PRIVATE ${WEIR_LIBRARIES} Threads::Threads)
target_link_options(weir_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/weir.map)
set_target_properties(weir_shared PROPERTIES EXPORT_NAME weir VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# An archive cannot hide what its members share, so they are linked into one member first.
add_custom_command(
  OUTPUT weir.o
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o weir.o $<TARGET_OBJECTS:weir_objects>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=weir_* weir.o
  DEPENDS weir_objects $<TARGET_OBJECTS:weir_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(weir_static STATIC weir.o)
target_link_libraries(weir_static INTERFACE ${WEIR_LIBRARIES} pthread)
set_target_properties(weir_static PROPERTIES EXPORT_NAME static)

set_target_properties(weir_shared weir_static PROPERTIES OUTPUT_NAME weir LINKER_LANGUAGE C)

install(TARGETS weir)
install(TARGETS weir_shared weir_static EXPORT weir INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/weir.h TYPE INCLUDE)
install(FILES packaging/weir.service DESTINATION lib/systemd/system)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/weir)
install(EXPORT weir NAMESPACE weir:: FILE weir-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(weir-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_BINARY_DIR}/weir-config-version.cmake DESTINATION ${package_folder})

list(JOIN WEIR_LIBRARIES " -l" private_libraries)
file(RELATIVE_PATH path_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/weir.pc.in weir.pc @ONLY)
install(FILES ${CMAKE_BINARY_DIR}/weir.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
