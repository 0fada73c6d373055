cmake_minimum_required(VERSION 3.22)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

project(weir VERSION 0.1.0 DESCRIPTION "SQL over event streams" LANGUAGES C CXX)
include(GNUInstallDirs)

set(WEIR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
option(WEIR_TESTS "Build the programs in tests/c and examples" OFF)
option(WEIR_FUZZ "Build the libFuzzer targets in tests/fuzz (needs clang)" OFF)
option(WEIR_PYTHON "Build the Python extension" OFF)
option(WEIR_WERROR "Treat warnings as errors" "$ENV{WEIR_WERROR}")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Exact sums rely on each floating-point operation being rounded on its own.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-semantic-interposition $<$<BOOL:${WEIR_WERROR}>:-Werror>)
# GCC's unique symbols could not be hidden in the static library.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)
add_compile_definitions(_GNU_SOURCE)
add_link_options(LINKER:--as-needed)
if(WEIR_SANITIZE)
  add_compile_options(-O1 -g -UNDEBUG -fno-omit-frame-pointer -fsanitize=${WEIR_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${WEIR_SANITIZE})
endif()
if(WEIR_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# The library

find_package(Threads REQUIRED)
find_package(dragonbox REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
set(WEIR_LIBRARIES simdjson cctz utf8proc md pcre2-8 zstd z xxhash sqlite3 stdc++ m)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c src/*.cpp)
file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS src/client/*.c src/cli/*.c src/connect/*.c src/server/*.c)
list(REMOVE_ITEM library_sources ${command_sources})

add_library(weir_objects OBJECT ${library_sources})
target_include_directories(weir_objects PRIVATE include src)
target_link_libraries(weir_objects PRIVATE dragonbox::dragonbox)
# Kernels read neither errno nor the floating-point flags. Saying so changes no value, and lets their loops vectorise.
file(GLOB kernel_sources src/expr/*.c)
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math")

# Every symbol is visible here, for the command and the tests. It is not installed.
add_library(weir_internal STATIC $<TARGET_OBJECTS:weir_objects>)
target_include_directories(weir_internal PUBLIC include src)
target_link_libraries(weir_internal PUBLIC ${WEIR_LIBRARIES} Threads::Threads)

# The tests start a program of a cross build through a script, which lies under emulated/.
function(add_emulated target path)
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
    file(GENERATE OUTPUT emulated/${path} CONTENT "#!/bin/sh\nexec '${emulator}' '$<TARGET_FILE:${target}>' \"$@\"\n"
         FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  endif()
endfunction()

# The command

add_executable(weir ${command_sources})
target_link_libraries(weir PRIVATE weir_internal PkgConfig::EDIT)
add_emulated(weir weir)
include(cmake/Server.cmake)
include(cmake/Studio.cmake)
include(cmake/Manual.cmake)

if(WEIR_PYTHON)
  include(cmake/Python.cmake)
endif()
if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()

# Each file that matches `pattern` is a program, built into `folder` by the target `programs`.
add_custom_target(programs)
function(add_programs pattern folder)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE weir_internal ${ARGN})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
    add_dependencies(programs ${name})
    add_emulated(${name} ${folder}/${name})
  endforeach()
endfunction()

if(WEIR_TESTS)
  add_programs(tests/c/*_test.c tests cmocka)
  add_programs(examples/embed/*.c examples)
endif()
if(WEIR_FUZZ)
  add_programs(tests/fuzz/*_fuzz.c fuzzers -fsanitize=fuzzer)
  file(GLOB postgres_sources CONFIGURE_DEPENDS src/client/*.c src/server/pg/*.c)
  target_sources(postgres_fuzz PRIVATE ${postgres_sources} src/server/server.c src/server/log.c)
  target_link_libraries(postgres_fuzz PRIVATE PkgConfig::SERVER)
endif()
