# Compiler settings for every target of the project. None of them reaches a consumer.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra)

# Arithmetic on the host must round after each operation, as the generated kernels do.
add_compile_options(-ffp-contract=off)

if(TRACEJIT_WERROR)
  add_compile_options(-Werror)
endif()

if(TRACEJIT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

if(TRACEJIT_FUZZ)
  # Tracing comparisons would take half of the time, and the dictionaries have the words anyway.
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp)
  add_compile_definitions(TRACEJIT_FUZZ)
  # Clang looks for a function's type in the bytes before it, and generated code has none there.
  set_source_files_properties(runtime/launch_cpu.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=function)
endif()
