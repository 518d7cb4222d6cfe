# A second copy of the library, whose calls of these functions go through injection/.
set(wrapped
  malloc calloc realloc posix_memalign strdup realpath get_current_dir_name free mmap munmap
  opendir fdopendir pthread_create protobuf_c_message_free_unpacked
  arena_allocate arena_copy arena_string arena_own list_with_room
  block_acquire block_acquire_pinned host_acquire scope_adopt
  open openat write pwrite writev fsync rename renameat link mkdir mkdirat mkdtemp unlink
  cache_read RUNTIME_SOURCES cuda_driver_open)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
file(GLOB injection_sources CONFIGURE_DEPENDS injection/*.c)
add_library(tracejit_faulty SHARED ${injection_sources})
target_link_libraries(tracejit_faulty PRIVATE tracejit_objects)
target_link_options(tracejit_faulty PRIVATE ${wrapped})

# The support library comes as a file, since its target would bring the real library along.
add_library(fault_test_support STATIC sweep.c models.c)
add_dependencies(fault_test_support test_support)
target_include_directories(fault_test_support PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(fault_test_support PUBLIC
  $<TARGET_FILE:test_support> tracejit_faulty PkgConfig::CMOCKA ${CMAKE_DL_LIBS} m)

foreach(topic trace compile run eager save formats library gpu ops)
  add_executable(test_faults_${topic} test_${topic}.c)
  target_link_libraries(test_faults_${topic} PRIVATE fault_test_support)
  if(NOT topic STREQUAL ops)
    add_test(NAME test_faults_${topic} COMMAND test_faults_${topic})
  endif()
endforeach()
target_include_directories(test_faults_eager SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})

foreach(topic run eager gpu)
  add_test(NAME test_faults_${topic}.cuda COMMAND test_faults_${topic} cuda)
  set_tests_properties(test_faults_${topic}.cuda PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda)
endforeach()

add_executable(test_faults_aot_runtime test_aot_runtime.c)
tracejit_add_model(test_faults_aot_runtime running_total.tj THREADS 4)
target_include_directories(test_faults_aot_runtime PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_faults_aot_runtime PRIVATE PkgConfig::CMOCKA)
target_link_options(test_faults_aot_runtime PRIVATE LINKER:--wrap=malloc,--wrap=pthread_create)
add_test(NAME test_faults_aot_runtime COMMAND test_faults_aot_runtime)

# The rest of these two programs is left to `make slow`, as is failing every point.
add_test(NAME test_faults_ops.tracing COMMAND test_faults_ops tracing)
add_test(NAME test_faults_ops.planning COMMAND test_faults_ops planning)
add_test(NAME test_faults_compile.cuda-compile COMMAND test_faults_compile cuda-compile *sampling*)
set_tests_properties(test_faults_compile.cuda-compile
  PROPERTIES SKIP_RETURN_CODE 77 LABELS cuda-compile)

tracejit_add_slow_test(test_faults_ops.all test_faults_ops)
tracejit_add_slow_test(test_faults_compile.all-for-cuda test_faults_compile cuda-compile)
foreach(topic trace compile run eager save formats library)
  tracejit_add_slow_test(test_faults_${topic}.all test_faults_${topic})
  set_tests_properties(test_faults_${topic}.all PROPERTIES ENVIRONMENT TEST_EVERY_FAULT=1)
endforeach()
