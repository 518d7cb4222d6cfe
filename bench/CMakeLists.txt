add_executable(tracejit_bench array.c check.c index.c main.c measure.c models.c reference.c suite.c)
target_link_libraries(tracejit_bench PRIVATE TraceJIT::tracejit m)

add_executable(tracejit_aot_bench aot.c)
target_link_libraries(tracejit_aot_bench PRIVATE TraceJIT::tracejit ${CMAKE_DL_LIBS})

# The benchmark checks its own results, so its quickest group doubles as a test.
add_test(NAME bench_small COMMAND tracejit_bench --device cpu --group small)
