set(examples "${PROJECT_SOURCE_DIR}/examples")
add_executable(tracejit_bench
  array.c check.c index.c main.c measure.c models.c profile.c reference.c suite.c trial.c
  networks/convolution.c networks/decoding.c networks/minilm.c networks/noise.c networks/resnet.c
  networks/training.c networks/transformer.c
  "${examples}/gpt2/model.c" "${examples}/minilm/model.c")
target_include_directories(tracejit_bench PRIVATE . "${examples}")
target_link_libraries(tracejit_bench PRIVATE TraceJIT::tracejit m)

add_executable(tracejit_aot_bench aot.c)
target_link_libraries(tracejit_aot_bench PRIVATE TraceJIT::tracejit ${CMAKE_DL_LIBS})

# The benchmark checks its own results, so its quickest group doubles as a test.
add_test(NAME bench_small COMMAND tracejit_bench --device cpu --group small)

add_executable(tracejit_graph_bench graphs.c)
target_link_libraries(tracejit_graph_bench PRIVATE TraceJIT::tracejit)

add_executable(tracejit_eager_bench eager.c)
target_link_libraries(tracejit_eager_bench PRIVATE TraceJIT::tracejit)
