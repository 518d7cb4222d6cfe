# ONNX files are read and written by code that protobuf-c generates from ONNX's own schema.

pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
find_file(ONNX_SCHEMA onnx/onnx.proto REQUIRED)
cmake_path(GET ONNX_SCHEMA PARENT_PATH schema_folder)

set(onnx_folder ${PROJECT_BINARY_DIR}/onnx_schema)
file(MAKE_DIRECTORY ${onnx_folder})
add_custom_command(OUTPUT ${onnx_folder}/onnx.pb-c.c ${onnx_folder}/onnx.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${schema_folder} --c_out=${onnx_folder} ${ONNX_SCHEMA}
  DEPENDS ${ONNX_SCHEMA}
  COMMENT "Generating the code for ONNX's schema"
  VERBATIM)
target_sources(tracejit_objects PRIVATE ${onnx_folder}/onnx.pb-c.c ${onnx_folder}/onnx.pb-c.h)
target_include_directories(tracejit_objects SYSTEM PUBLIC ${onnx_folder})
target_link_libraries(tracejit_objects PUBLIC PkgConfig::PROTOBUF_C)
