pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

add_executable(gpt2 arguments.c main.c model.c tokenizer.c weights.c words.c)
target_link_libraries(gpt2 PRIVATE example_support PkgConfig::UTF8PROC)

# test.sh links this with the real decoder. Here it gets warnings and lint.
add_library(gpt2_standalone OBJECT standalone.c)
tracejit_add_model(gpt2_standalone stand_in.tj NAME decoder THREADS 1)

set(model_dir "${CMAKE_CURRENT_BINARY_DIR}/model")
add_test(NAME gpt2_download
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/download.sh" "${model_dir}" distilgpt2)
set_tests_properties(gpt2_download PROPERTIES FIXTURES_SETUP gpt2_model LABELS download)

foreach(form IN ITEMS jit aot)
  add_test(NAME gpt2_${form}_matches_pytorch
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/test.sh" $<TARGET_FILE:gpt2> "${model_dir}" ${form})
  set_tests_properties(gpt2_${form}_matches_pytorch PROPERTIES
    FIXTURES_REQUIRED gpt2_model LABELS download)
endforeach()
