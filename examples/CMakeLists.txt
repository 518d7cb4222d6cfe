add_library(example_support STATIC options.c support.c)
target_include_directories(example_support PUBLIC .)
target_link_libraries(example_support PUBLIC TraceJIT::tracejit)

add_executable(demo demo.c)
target_link_libraries(demo PRIVATE example_support m)
add_test(NAME demo COMMAND demo)

add_executable(export export.c)
target_link_libraries(export PRIVATE example_support)
add_test(NAME export COMMAND export classifier.tj)

add_executable(shells shells.c)
target_link_libraries(shells PRIVATE example_support)
add_test(NAME shells COMMAND shells)
set_tests_properties(shells PROPERTIES PASS_REGULAR_EXPRESSION
  "square: 4 at 1.000, 2 at 1.414.cube: 12 at 1.000, 12 at 1.414, 4 at 1.732")

add_subdirectory(aot)
add_test(NAME name_colours COMMAND name_colours)
set_tests_properties(name_colours PROPERTIES PASS_REGULAR_EXPRESSION "red.*white.*blue")

add_subdirectory(minilm)
add_subdirectory(train)
add_subdirectory(gpt2)
