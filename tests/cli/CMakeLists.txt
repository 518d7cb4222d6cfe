add_library(cli_test_support STATIC command.c)
target_link_libraries(cli_test_support PUBLIC test_support)
target_include_directories(cli_test_support PUBLIC ..)
target_compile_definitions(cli_test_support PUBLIC
  TRACEJIT="$<TARGET_FILE:TraceJIT::cli>"
  VERSION="${PROJECT_VERSION}"
  MODELS="${CMAKE_CURRENT_SOURCE_DIR}/models/")
add_dependencies(cli_test_support tracejit_cli)

# Adds a test on the CPU and, for a program that takes CUDA, one on a GPU.
function(tracejit_add_cli_test program)
  cmake_parse_arguments(PARSE_ARGV 1 test CUDA "FIXTURE;LABEL" "")
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE cli_test_support)
  add_test(NAME ${program} COMMAND ${program})
  set_tests_properties(${program} PROPERTIES
    LABELS "cli;${test_LABEL}" FIXTURES_REQUIRED "${test_FIXTURE}")
  if(test_CUDA)
    add_test(NAME ${program}.cuda COMMAND ${program} cuda)
    set_tests_properties(${program}.cuda PROPERTIES
      LABELS "cli;cuda;${test_LABEL}" FIXTURES_REQUIRED "${test_FIXTURE}" SKIP_RETURN_CODE 77)
  endif()
endfunction()

tracejit_add_cli_test(test_cli_usage)
tracejit_add_cli_test(test_cli_show)
tracejit_add_cli_test(test_cli_run CUDA)
tracejit_add_cli_test(test_cli_aot)
target_link_libraries(test_cli_aot PRIVATE ${CMAKE_DL_LIBS})

if(TRACEJIT_BUILD_EXAMPLES)
  tracejit_add_cli_test(test_cli_minilm CUDA FIXTURE minilm_model LABEL download)
  add_dependencies(test_cli_minilm minilm)
  target_compile_definitions(test_cli_minilm PRIVATE
    MINILM="$<TARGET_FILE:minilm>"
    MINILM_FOLDER="${PROJECT_BINARY_DIR}/examples/minilm/model")
endif()
