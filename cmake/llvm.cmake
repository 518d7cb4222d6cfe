# Defines tracejit_llvm: the C API of the shared libLLVM.
#
# This asks llvm-config, because LLVM's own CMake package accepts no "or newer" version request.
# Versioned names come first, since the plain one is often an older LLVM.

find_program(TRACEJIT_LLVM_CONFIG
  NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config-22 llvm-config
  DOC "The llvm-config of LLVM 19 or newer"
  REQUIRED)

function(tracejit_ask_llvm_config answer)
  execute_process(COMMAND ${TRACEJIT_LLVM_CONFIG} ${ARGN}
    OUTPUT_VARIABLE output
    OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
  set(${answer} ${output} PARENT_SCOPE)
endfunction()

tracejit_ask_llvm_config(llvm_version --version)
if(llvm_version VERSION_LESS 19)
  set(rejected ${TRACEJIT_LLVM_CONFIG})
  unset(TRACEJIT_LLVM_CONFIG CACHE) # so that the next run searches again
  message(FATAL_ERROR
    "TraceJIT needs LLVM 19 or newer, but ${rejected} is ${llvm_version}. "
    "Install llvm-19-dev, or set TRACEJIT_LLVM_CONFIG.")
endif()

tracejit_ask_llvm_config(llvm_include_dir --includedir)
tracejit_ask_llvm_config(llvm_library --link-shared --libfiles)
message(STATUS "Found LLVM ${llvm_version}: ${llvm_library}")

add_library(tracejit_llvm SHARED IMPORTED)
set_target_properties(tracejit_llvm PROPERTIES
  IMPORTED_LOCATION ${llvm_library}
  INTERFACE_INCLUDE_DIRECTORIES ${llvm_include_dir})
