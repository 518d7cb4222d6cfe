# Assembles the Python package in the build folder, where it can be imported as it is. This needs no
# Python: cffi reads the declarations when the package is imported.

set(package ${CMAKE_CURRENT_BINARY_DIR}/tracejit)
file(MAKE_DIRECTORY ${package})

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  tracejit/*.py tracejit/py.typed)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module}
    SYMBOLIC)
endforeach()
file(CREATE_LINK ../../libtracejit.so ${package}/libtracejit.so SYMBOLIC)

file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/tracejit/*.h)
add_custom_command(OUTPUT ${package}/declarations.h
  COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_C_COMPILER} -DINCLUDE=${PROJECT_SOURCE_DIR}/include
          -DOUTPUT=${package}/declarations.h -P ${CMAKE_CURRENT_SOURCE_DIR}/declarations.cmake
  DEPENDS declarations.cmake ${headers}
  VERBATIM)

add_library(tracejit_capsules MODULE capsules.c)
target_include_directories(tracejit_capsules PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(tracejit_capsules SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
set_target_properties(tracejit_capsules PROPERTIES
  PREFIX ""
  OUTPUT_NAME capsules
  LIBRARY_OUTPUT_DIRECTORY ${package})

add_custom_target(tracejit_python ALL DEPENDS ${package}/declarations.h)
add_dependencies(tracejit_python tracejit tracejit_capsules)

if(SKBUILD)
  install(TARGETS tracejit_capsules DESTINATION tracejit COMPONENT python)
  install(FILES ${package}/declarations.h DESTINATION tracejit COMPONENT python)
  install(FILES $<TARGET_FILE:tracejit> RENAME libtracejit.so DESTINATION tracejit COMPONENT python)
endif()
