# The extension behind `import weir`.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

Python_add_library(_native MODULE WITH_SOABI python/native.c)
target_link_libraries(_native PRIVATE weir_internal)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY python/weir)

if(SKBUILD)
  install(TARGETS _native DESTINATION weir)
  install(TARGETS weir DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  # Makes python/ in the build folder importable, for the tests and benchmarks.
  file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/python/weir)
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR} python/weir/*.py)
  foreach(module ${modules})
    file(CREATE_LINK ${CMAKE_SOURCE_DIR}/${module} ${CMAKE_BINARY_DIR}/${module} SYMBOLIC)
  endforeach()
endif()
