# An ahead-of-time library is built, for its own target, from the runtime's sources. So libtracejit
# carries them as data.

file(GLOB_RECURSE carried_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  include/*.h runtime/*.h runtime/*.c)
add_custom_command(OUTPUT runtime_sources.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${carried_files}"
    -DOUTPUT=runtime_sources.c -P ${CMAKE_CURRENT_LIST_DIR}/embed_sources.cmake
  DEPENDS ${carried_files} ${CMAKE_CURRENT_LIST_DIR}/embed_sources.cmake
  COMMENT "Embedding the runtime's sources"
  VERBATIM)
target_sources(tracejit_objects PRIVATE ${PROJECT_BINARY_DIR}/runtime_sources.c)

# Nothing links this. It puts runtime/aot/ under the project's warnings and its linter.
if(TRACEJIT_BUILD_TESTS)
  file(GLOB aot_runtime_sources CONFIGURE_DEPENDS runtime/aot/*.c)
  add_library(tracejit_aot_runtime OBJECT ${aot_runtime_sources})
  target_include_directories(tracejit_aot_runtime PRIVATE . include)
endif()
