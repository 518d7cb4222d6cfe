add_library(load_support STATIC crew.c footprint.c scale.c)
target_link_libraries(load_support PUBLIC test_support ${CMAKE_DL_LIBS})
target_include_directories(load_support PUBLIC ..)

foreach(program test_replays test_cycles test_long_chains test_races test_forks)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE load_support)
  add_test(NAME ${program} COMMAND ${program})
endforeach()

foreach(program test_replays test_cycles test_long_chains test_races)
  add_test(NAME ${program}.cuda COMMAND ${program} cuda)
  set_tests_properties(${program}.cuda PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda)
endforeach()

foreach(run test_replays.cpu test_replays.cuda test_cycles.cpu test_cycles.cuda
    test_long_chains.cpu test_long_chains.cuda test_forks.cpu)
  string(REPLACE . ";" program_and_back_end ${run})
  tracejit_add_slow_test(${run}.full ${program_and_back_end})
  set_tests_properties(${run}.full PROPERTIES ENVIRONMENT TEST_FULL_SIZE=1)
endforeach()

# What `make races` runs under ThreadSanitizer.
add_custom_target(threaded_tests DEPENDS test_races test_forks test_replays test_thread_pool test_jit)
