pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

add_executable(minilm arguments.c main.c model.c tokenizer.c vocab.c weights.c)
target_link_libraries(minilm PRIVATE example_support PkgConfig::UTF8PROC)

add_executable(minilm_compare compare.c)
target_link_libraries(minilm_compare PRIVATE example_support)

# Three tests in a chain: fetch the model, embed reference.txt, and compare with what PyTorch gave.
set(model_dir "${CMAKE_CURRENT_BINARY_DIR}/model")
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/embedded.safetensors")
file(STRINGS reference.txt sentences ENCODING UTF-8)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS reference.txt)

add_test(NAME minilm_download COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/download.sh" "${model_dir}")
add_test(NAME minilm_embed
  COMMAND minilm --batch 2 --save "${embedded}" "${model_dir}" ${sentences})
add_test(NAME minilm_matches_pytorch
  COMMAND minilm_compare "${embedded}" "${CMAKE_CURRENT_SOURCE_DIR}/reference.safetensors")

set_tests_properties(minilm_download PROPERTIES FIXTURES_SETUP minilm_model)
set_tests_properties(minilm_embed PROPERTIES
  FIXTURES_REQUIRED minilm_model FIXTURES_SETUP minilm_embedded)
set_tests_properties(minilm_matches_pytorch PROPERTIES FIXTURES_REQUIRED minilm_embedded)
set_tests_properties(minilm_download minilm_embed minilm_matches_pytorch PROPERTIES LABELS download)
