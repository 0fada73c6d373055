# Studio's page, built by Vite and embedded in the command.

# A wheel is for the Python package first, so it builds where there is no npm, and its command then lacks Studio.
find_program(NPM npm)
set(has_studio ON)
if(SKBUILD AND NOT NPM)
  set(has_studio OFF)
endif()
option(WEIR_STUDIO "Build Studio into the command (needs Node.js 18 or later, and npm)" ${has_studio})

set(page_index "")
if(WEIR_STUDIO)
  set(page_index ${PROJECT_SOURCE_DIR}/studio/dist/index.html)
  file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS studio/src/*)
  file(GLOB page_settings studio/*.json studio/*.html studio/*.ts)
endif()

# The page has a Makefile of its own, which knows whether another build folder has made it already.
set(page_files ${CMAKE_CURRENT_BINARY_DIR}/studio_files.c)
add_custom_command(
  OUTPUT ${page_files}
  COMMAND "$<$<BOOL:${page_index}>:make;-s;-C;${PROJECT_SOURCE_DIR}/studio>"
  COMMAND ${CMAKE_COMMAND} -DINDEX=${page_index} -DOUTPUT=${page_files} -P ${PROJECT_SOURCE_DIR}/cmake/EmbedStudio.cmake
  DEPENDS ${page_sources} ${page_settings} cmake/EmbedStudio.cmake
  COMMENT "Building Studio's page"
  COMMAND_EXPAND_LISTS VERBATIM)
target_sources(weir PRIVATE ${page_files})
