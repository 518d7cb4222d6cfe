# These keep the released interface from changing by accident.

add_test(NAME interface_functions
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_functions.sh $<TARGET_FILE:tracejit>)
set_tests_properties(interface_functions PROPERTIES ENVIRONMENT CC=${CMAKE_C_COMPILER})

add_executable(test_interface test_interface.c types.c)
target_link_libraries(test_interface PRIVATE test_support)
target_include_directories(test_interface PRIVATE ..)
add_test(NAME test_interface COMMAND test_interface)
