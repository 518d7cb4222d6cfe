# Tests that need minutes or gigabytes. CTest leaves them out unless it is given `-C slow`, as
# `make slow` does, and runs them one at a time.
function(tracejit_add_slow_test name)
  add_test(NAME ${name} CONFIGURATIONS slow COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES
    LABELS slow RUN_SERIAL ON SKIP_RETURN_CODE 77 TIMEOUT 3600)
endfunction()

add_executable(test_large test_large.c)
target_include_directories(test_large PRIVATE ..)
target_link_libraries(test_large PRIVATE test_support)
foreach(back_end cpu text cuda cuda-text)
  tracejit_add_slow_test(test_large.${back_end} test_large ${back_end})
endforeach()

foreach(name test_library_limits test_library_resources)
  add_executable(${name} ${name}.c)
  target_include_directories(${name} PRIVATE ..)
  target_link_libraries(${name} PRIVATE test_support)
  tracejit_add_slow_test(${name}.cuda ${name} cuda)
endforeach()

add_executable(test_most_nodes test_most_nodes.c)
target_include_directories(test_most_nodes PRIVATE ..)
target_link_libraries(test_most_nodes PRIVATE test_support)
tracejit_add_slow_test(test_most_nodes test_most_nodes)
