# The server's libraries, which belong to the command alone.
#
# Loading them takes about as long as all the rest of a small `weir run`. So in a release build the command's calls to
# them are left for the dynamic linker to bind on first use, and `weir serve` loads them (setup_libraries). Other builds
# link them as usual, and so do toolchains where the trial below fails.

include(CheckCSourceRuns)
include(CMakePushCheckState)

pkg_check_modules(SERVER REQUIRED IMPORTED_TARGET openssl libevent_extra libevent_core libevent_openssl libevent_pthreads)

set(sonames "")
foreach(library crypto ssl event_core event_extra event_openssl event_pthreads)
  set(path ${SERVER_LINK_LIBRARIES})
  list(FILTER path INCLUDE REGEX "/lib${library}\\.so$")
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${path} OUTPUT_VARIABLE headers ERROR_QUIET)
  string(REGEX MATCH "SONAME +([^\n]+)" unused "${headers}")
  string(APPEND sonames "\"${CMAKE_MATCH_1}\",")
endforeach()

set(late_binding LINKER:--unresolved-symbols=ignore-in-object-files,-z,lazy,--export-dynamic,--exclude-libs,ALL)
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT CMAKE_CROSSCOMPILING)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_LINK_OPTIONS ${late_binding})
  set(CMAKE_REQUIRED_LIBRARIES ${CMAKE_DL_LIBS})
  check_c_source_runs("
    #include <dlfcn.h>
    unsigned long OpenSSL_version_num(void);
    int main(void) {
        for (const char **name = (const char *[]){${sonames} 0}; *name; name++) {
            if (!**name || !dlopen(*name, RTLD_NOW | RTLD_GLOBAL)) return 1;
        }
        return !OpenSSL_version_num();
    }" WEIR_BINDS_LATE)
  cmake_pop_check_state()
endif()

if(CMAKE_BUILD_TYPE STREQUAL Release AND WEIR_BINDS_LATE)
  target_include_directories(weir PRIVATE ${SERVER_INCLUDE_DIRS})
  target_link_options(weir PRIVATE ${late_binding})
  set_target_properties(weir PROPERTIES C_VISIBILITY_PRESET hidden)
  set_source_files_properties(src/server/setup.c PROPERTIES COMPILE_DEFINITIONS "LATE_LIBRARIES=${sonames}")
else()
  target_link_libraries(weir PRIVATE PkgConfig::SERVER)
endif()
target_link_libraries(weir PRIVATE ${CMAKE_DL_LIBS})
