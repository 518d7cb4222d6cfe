pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka>=1.1.5)
include(private_cache.cmake)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c cases/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC TraceJIT::tracejit PkgConfig::CMOCKA Threads::Threads m)

# Every program runs on the host's CPU. These also run on other back ends: see support/suite.h.
set(test_ops_back_ends x86-64-v3 text cuda cuda-text cuda-compile)
set(test_fusion_back_ends x86-64-v3 text cuda cuda-compile)
set(test_math_back_ends x86-64-v3 cuda)
set(test_random_models_back_ends text cuda cuda-compile)
set(test_errors_back_ends cuda)
set(test_pitfalls_back_ends text cuda)
set(test_tensor_back_ends cuda)
set(test_trace_back_ends cuda)
set(test_run_back_ends cuda)
set(test_inspect_back_ends cuda)

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS test_sources)
  get_filename_component(program ${source} NAME_WE)
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE test_support)
  add_test(NAME ${program} COMMAND ${program})
  foreach(back_end IN LISTS ${program}_back_ends)
    add_test(NAME ${program}.${back_end} COMMAND ${program} ${back_end})
    set_tests_properties(${program}.${back_end} PROPERTIES SKIP_RETURN_CODE 77 LABELS ${back_end})
  endforeach()
endforeach()

add_subdirectory(aot)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/internal/CMakeLists.txt)
  add_subdirectory(internal)
endif()

add_subdirectory(cli)
