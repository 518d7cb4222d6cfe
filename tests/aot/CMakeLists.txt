add_library(aot_test_support STATIC models.c shell.c)
target_link_libraries(aot_test_support PUBLIC test_support ${CMAKE_DL_LIBS})
target_include_directories(aot_test_support PUBLIC ..)
target_compile_definitions(aot_test_support PUBLIC SOURCE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(test_aot_calls test_calls.c opened_library.c)
add_executable(test_aot_files test_files.c)
add_executable(test_aot_linking test_linking.c)
add_executable(test_aot_state test_state.c opened_library.c)
foreach(program test_aot_calls test_aot_files test_aot_linking test_aot_state)
  target_link_libraries(${program} PRIVATE aot_test_support)
  add_test(NAME ${program} COMMAND ${program})
endforeach()
foreach(program test_aot_calls test_aot_linking test_aot_state)
  add_test(NAME ${program}.cuda COMMAND ${program} cuda)
  set_tests_properties(${program}.cuda PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda)
endforeach()

# The tests compile these themselves, once there is a library to link. This gives them warnings.
add_library(aot_test_programs OBJECT embed_tokens.c two_models.c)

# A sanitized library loads only into a sanitized program, which the example's exporter is not.
if(NOT TRACEJIT_SANITIZE)
  add_test(NAME aot_installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(aot_installed PROPERTIES ENVIRONMENT "CMAKE=${CMAKE_COMMAND}")
endif()

if(TRACEJIT_BUILD_EXAMPLES)
  add_executable(test_aot_minilm test_minilm.c)
  target_link_libraries(test_aot_minilm PRIVATE aot_test_support)
  target_compile_definitions(test_aot_minilm PRIVATE
    TRACEJIT_COMMAND="$<TARGET_FILE:TraceJIT::cli>"
    MINILM_COMMAND="$<TARGET_FILE:minilm>"
    MINILM_FOLDER="${PROJECT_BINARY_DIR}/examples/minilm/model")
  add_test(NAME test_aot_minilm COMMAND test_aot_minilm)
  set_tests_properties(test_aot_minilm PROPERTIES FIXTURES_REQUIRED minilm_model LABELS download)
endif()
