cmake_minimum_required(VERSION 3.22)
project(Consumer LANGUAGES C CXX)

find_package(TraceJIT 0.1 REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
# As system headers, TraceJIT's would have their warnings hidden.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
link_libraries(TraceJIT::tracejit)

add_custom_target(report ALL COMMAND TraceJIT::cli info)

configure_file(consumer.c consumer.cpp COPYONLY)
add_executable(consumer_c consumer.c)
add_executable(consumer_cxx consumer.cpp)
