# The library once more, with guard bytes around whatever its allocator hands out.
add_library(tracejit_guarded SHARED checks/guarded_blocks.c)
target_link_libraries(tracejit_guarded PRIVATE tracejit_objects)
target_link_options(tracejit_guarded PRIVATE LINKER:--wrap=block_acquire,--wrap=block_release)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "guarded_blocks.c$")
add_executable(random_graphs ${sources})
target_include_directories(random_graphs PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
# Only the archive of test_support, since its target would bring the usual library along.
add_dependencies(random_graphs test_support)
target_link_libraries(random_graphs PRIVATE
  $<TARGET_FILE:test_support> tracejit_guarded PkgConfig::CMOCKA ${CMAKE_DL_LIBS} m)

add_test(NAME random_graphs COMMAND random_graphs cpu 1 300 --aot 60)
add_test(NAME random_graphs.cuda COMMAND random_graphs cuda 1 60 --aot 30)
add_test(NAME random_graphs.cuda-compile COMMAND random_graphs cuda-compile 1 25)
foreach(back_end cuda cuda-compile)
  set_tests_properties(random_graphs.${back_end} PROPERTIES SKIP_RETURN_CODE 77 LABELS ${back_end})
endforeach()
