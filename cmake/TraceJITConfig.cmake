# What find_package(TraceJIT) reads. Every dependency is private, so there is none to find.

include(${CMAKE_CURRENT_LIST_DIR}/TraceJITTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TraceJITAddModel.cmake)
