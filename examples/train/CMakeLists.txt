add_executable(train arguments.c corpus.c main.c model.c state.c step.c)
target_link_libraries(train PRIVATE example_support m)

add_test(NAME train COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/test.sh" $<TARGET_FILE:train> cpu)
add_test(NAME train.cuda COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/test.sh" $<TARGET_FILE:train> cuda)
set_tests_properties(train.cuda PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda)
