# The host links neither LLVM, so that it can open them in either order.
set(TRACEJIT_SECOND_LLVM libLLVM-14.so.1 CACHE STRING "Another LLVM for the tests to load")

add_library(second_llvm_plugin MODULE plugin.c)
target_link_libraries(second_llvm_plugin PRIVATE TraceJIT::tracejit)

add_executable(second_llvm_host host.c)
target_include_directories(second_llvm_host SYSTEM PRIVATE
  $<TARGET_PROPERTY:tracejit_llvm,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(second_llvm_host PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(second_llvm_host second_llvm_plugin)

foreach(device cpu cuda)
  foreach(order ours-first theirs-first)
    set(name second_llvm.${order}.${device})
    add_test(NAME ${name} COMMAND second_llvm_host
      $<TARGET_FILE:second_llvm_plugin> ${TRACEJIT_SECOND_LLVM} ${order} ${device})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS ${device})
  endforeach()
endforeach()
