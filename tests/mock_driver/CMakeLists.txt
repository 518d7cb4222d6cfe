# The loader takes a library that is open already for any other of its name, so the test opens these.
function(add_mock target source name version)
  add_library(${target} SHARED ${source})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
  add_dependencies(test_mock_driver ${target})
endfunction()

add_executable(test_mock_driver test_mock_driver.c)
target_include_directories(test_mock_driver PRIVATE ..)
target_link_libraries(test_mock_driver PRIVATE test_support ${CMAKE_DL_LIBS})
target_compile_definitions(test_mock_driver PRIVATE MOCKS_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
add_test(NAME test_mock_driver COMMAND test_mock_driver)

add_mock(mock_driver mock.c cuda 1)
add_mock(mock_cublaslt empty.c cublasLt 12)
add_mock(mock_cudnn empty.c cudnn 9)
