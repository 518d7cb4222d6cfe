add_library(aot_test_support STATIC models.c shell.c)
target_link_libraries(aot_test_support PUBLIC test_support ${CMAKE_DL_LIBS})
target_include_directories(aot_test_support PUBLIC ..)
target_compile_definitions(aot_test_support PUBLIC SOURCE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(test_aot_calls test_calls.c opened_library.c)
add_executable(test_aot_files test_files.c)
foreach(program test_aot_calls test_aot_files)
  target_link_libraries(${program} PRIVATE aot_test_support)
  add_test(NAME ${program} COMMAND ${program})
endforeach()
add_test(NAME test_aot_calls.cuda COMMAND test_aot_calls cuda)
set_tests_properties(test_aot_calls.cuda PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda)

# The tests compile these themselves, once there is a library to link. This gives them warnings.
add_library(aot_test_programs OBJECT two_models.c)
