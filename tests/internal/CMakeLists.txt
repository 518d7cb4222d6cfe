# These look inside the library, so they link its objects instead of the shared library.
foreach(program test_size_algebra test_size_brute_force test_passes test_verifiers test_thread_pool
    test_onnx_external_data test_text_sample test_plan_memory test_fork_handlers)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE tracejit_objects PkgConfig::CMOCKA)
  add_test(NAME ${program} COMMAND ${program})
endforeach()
target_compile_definitions(test_text_sample PRIVATE
  SAMPLES_FOLDER="${PROJECT_SOURCE_DIR}/tests/formats")
