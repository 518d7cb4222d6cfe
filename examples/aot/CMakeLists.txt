# A project of its own: copy this folder anywhere, and build it against an installed TraceJIT.
cmake_minimum_required(VERSION 3.22)
project(NameColours LANGUAGES C)

if(NOT TARGET TraceJIT::tracejit)
  find_package(TraceJIT REQUIRED)
endif()

# Only this step links TraceJIT. A project that has a .tj file already needs none of it.
add_executable(export_palette export.c)
target_link_libraries(export_palette PRIVATE TraceJIT::tracejit)
add_custom_command(OUTPUT palette.tj COMMAND export_palette palette.tj DEPENDS export_palette)

add_executable(name_colours main.c)
tracejit_add_model(name_colours ${CMAKE_CURRENT_BINARY_DIR}/palette.tj THREADS 1)
