cmake_minimum_required(VERSION 3.22)

file(STRINGS include/tracejit/version.h tracejit_version REGEX "^#define TJ_VERSION_")
list(TRANSFORM tracejit_version REPLACE ".* " "")
list(JOIN tracejit_version . tracejit_version)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/tracejit/version.h)

project(TraceJIT
  VERSION ${tracejit_version}
  DESCRIPTION "Trace a C tensor model once and replay it, fused, at any size"
  LANGUAGES C)

include(CMakeDependentOption)
cmake_dependent_option(TRACEJIT_BUILD_TESTS "Build the tests" ON PROJECT_IS_TOP_LEVEL OFF)
cmake_dependent_option(TRACEJIT_BUILD_EXAMPLES "Build the examples" ON PROJECT_IS_TOP_LEVEL OFF)
cmake_dependent_option(TRACEJIT_BUILD_BENCH "Build the benchmark" ON PROJECT_IS_TOP_LEVEL OFF)
option(TRACEJIT_WERROR "Treat compiler warnings as errors" OFF)
option(TRACEJIT_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
cmake_dependent_option(TRACEJIT_FUZZ "Build the fuzzers, with Clang" OFF TRACEJIT_SANITIZE OFF)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  endif()
endif()

include(cmake/compiler.cmake)
include(cmake/llvm.cmake)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
  runtime/*.c ir/*.c passes/*.c codegen/*.c tracer/*.c formats/*.c)
list(FILTER library_sources EXCLUDE REGEX "/runtime/aot/[^/]*$")

# Tests of internal code link these objects, since the shared library hides all but the public API.
add_library(tracejit_objects OBJECT ${library_sources})
set_target_properties(tracejit_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  C_VISIBILITY_PRESET hidden)
target_include_directories(tracejit_objects PUBLIC . include)
target_include_directories(tracejit_objects SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(tracejit_objects PUBLIC
  tracejit_llvm PkgConfig::JANSSON PkgConfig::XXHASH Threads::Threads ${CMAKE_DL_LIBS} m)
include(cmake/aot_runtime.cmake)
include(cmake/onnx.cmake)

set_source_files_properties(codegen/system.c PROPERTIES
  COMPILE_DEFINITIONS TRACEJIT_VERSION="${PROJECT_VERSION}")

add_library(tracejit SHARED)
add_library(TraceJIT::tracejit ALIAS tracejit)
set_target_properties(tracejit PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION 0 # for good: no release breaks a program that was linked against an earlier one
  INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(tracejit INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tracejit PRIVATE tracejit_objects)
target_link_options(tracejit PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
# Pool threads and thread-exit destructors run the library's code, so dlclose must not unmap it.
target_link_options(tracejit PRIVATE LINKER:-z,nodelete)

# The disk cache tells builds apart by this id.
target_link_options(tracejit_objects INTERFACE LINKER:--build-id)

include(cmake/install.cmake)
add_subdirectory(cli)
add_subdirectory(python)
include(cmake/TraceJITAddModel.cmake)

if(TRACEJIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  # A sanitized library loads only into a sanitized program, which a plain consumer is not.
  if(NOT TRACEJIT_SANITIZE)
    add_subdirectory(tests/install)
  endif()
endif()
if(TRACEJIT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(TRACEJIT_BUILD_BENCH)
  add_subdirectory(bench)
endif()
