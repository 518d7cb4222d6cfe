add_executable(test_found test_found.c promises.c)
target_include_directories(test_found PRIVATE ..)
target_compile_definitions(test_found PRIVATE FOUND_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/found")
target_link_libraries(test_found PRIVATE test_support)
add_test(NAME test_found COMMAND test_found)

# Without libFuzzer these cannot be linked, but they stay under the warnings and the linter.
foreach(format text safetensors onnx)
  set(sources fuzz_${format}.c fuzzer.c promises.c words.c)
  if(TRACEJIT_FUZZ)
    add_executable(fuzz_${format} ${sources})
    target_link_options(fuzz_${format} PRIVATE -fsanitize=fuzzer)
    # The coverage of the mutations would only distract.
    target_compile_options(fuzz_${format} PRIVATE -fno-sanitize=fuzzer-no-link)
  else()
    add_library(fuzz_${format} OBJECT ${sources})
  endif()
  target_link_libraries(fuzz_${format} PRIVATE tracejit_objects)
endforeach()
