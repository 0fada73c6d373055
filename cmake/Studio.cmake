# Studio's page, built by Vite and embedded in the command.

option(WEIR_STUDIO "Build Studio into the command (needs Node.js 18 or later, and npm)" OFF)
set(WEIR_STUDIO_PAGE ${PROJECT_SOURCE_DIR}/studio/dist CACHE PATH "Where the page is built, once for all build folders")

set(page_index "")
if(WEIR_STUDIO AND NOT SKBUILD)
  set(page_index ${WEIR_STUDIO_PAGE}/index.html)
  file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS studio/src/*)
  file(GLOB page_settings studio/*.json studio/*.html studio/*.ts)
endif()

# The page has a Makefile of its own, which knows whether another build folder has made it already.
set(page_files ${CMAKE_CURRENT_BINARY_DIR}/studio_files.c)
add_custom_command(
  OUTPUT ${page_files}
  COMMAND "$<$<BOOL:${page_index}>:make;-s;-C;${PROJECT_SOURCE_DIR}/studio;DIST=${WEIR_STUDIO_PAGE}>"
  COMMAND ${CMAKE_COMMAND} -DINDEX=${page_index} -DOUTPUT=${page_files} -P ${PROJECT_SOURCE_DIR}/cmake/EmbedStudio.cmake
  DEPENDS ${page_sources} ${page_settings} cmake/EmbedStudio.cmake
  COMMENT "Building Studio's page"
  COMMAND_EXPAND_LISTS VERBATIM)
target_sources(weir PRIVATE ${page_files})
