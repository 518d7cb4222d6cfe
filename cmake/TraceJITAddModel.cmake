# tracejit_add_model(<target> <model.tj> [NAME <identifier>] [DEVICE cpu|cuda] [CPU <target>]
#                    [ARCHITECTURE <sm_90>] [THREADS <count>] [PIN <size=value>...])
#
# Compiles the model ahead of time during the build, and gives <target> NAME.h and libNAME.a. If
# there is no such target yet, it becomes a library that others link. NAME defaults to the file's.

# Saved weights are named after their contents, so the text changes whenever they do. Only a file
# that is named by hand, with no checksum, has to be watched itself.
function(_tracejit_unchecked_weights model result)
  set(${result} "" PARENT_SCOPE)
  get_source_file_property(is_generated "${model}" GENERATED)
  if(is_generated OR NOT EXISTS "${model}")
    return()
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${model}")
  file(STRINGS "${model}" line REGEX "^[ \t]*weights[ \t]" LIMIT_COUNT 1 ENCODING UTF-8)
  if(line MATCHES "^[^\"]*\"([^\"]+)\"[ \t]*(#.*)?$")
    get_filename_component(folder "${model}" DIRECTORY)
    set(${result} "${folder}/${CMAKE_MATCH_1}" PARENT_SCOPE)
  endif()
endfunction()

# Reads the arg_ variables of tracejit_add_model.
function(_tracejit_model_options result)
  set(options --name "${arg_NAME}")
  set(keywords DEVICE CPU ARCHITECTURE THREADS PIN)
  set(flags --device --cpu --target --threads --pin)
  foreach(keyword flag IN ZIP_LISTS keywords flags)
    foreach(value IN LISTS arg_${keyword})
      list(APPEND options ${flag} "${value}")
    endforeach()
  endforeach()
  set(${result} "${options}" PARENT_SCOPE)
endfunction()

function(_tracejit_link_model target library folder)
  set(libraries "${library}" m pthread ${CMAKE_DL_LIBS})
  if(TARGET ${target})
    # The property suits a target whichever form of target_link_libraries its owner uses.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${libraries})
    get_target_property(type ${target} TYPE)
    if(type MATCHES "^(STATIC|OBJECT)_LIBRARY$")
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${libraries})
    endif()
    if(NOT type STREQUAL "INTERFACE_LIBRARY")
      target_include_directories(${target} PRIVATE "${folder}")
      return()
    endif()
  else()
    add_library(${target} INTERFACE)
  endif()
  target_link_libraries(${target} INTERFACE ${libraries})
  target_include_directories(${target} INTERFACE "${folder}")
endfunction()

function(tracejit_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "NAME;DEVICE;CPU;ARCHITECTURE;THREADS" "PIN")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "tracejit_add_model: unknown argument, or keyword without a value: "
      "${arg_UNPARSED_ARGUMENTS} ${arg_KEYWORDS_MISSING_VALUES}")
  endif()
  get_filename_component(model "${model}" ABSOLUTE)
  if(NOT DEFINED arg_NAME)
    get_filename_component(stem "${model}" NAME_WLE)
    string(MAKE_C_IDENTIFIER "${stem}" arg_NAME)
    if(arg_NAME MATCHES "^_")
      string(PREPEND arg_NAME model)
    endif()
  endif()
  _tracejit_model_options(options)
  _tracejit_unchecked_weights("${model}" weights)

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_models")
  set(library "${folder}/lib${arg_NAME}.a")
  add_custom_command(OUTPUT "${library}" "${folder}/${arg_NAME}.h" "${folder}/lib${arg_NAME}.so"
    COMMAND ${CMAKE_COMMAND} -E env
      "CC=${CMAKE_C_COMPILER}" "AR=${CMAKE_AR}" "OBJCOPY=${CMAKE_OBJCOPY}"
      $<TARGET_FILE:TraceJIT::cli> aot "${model}" -o "${folder}" ${options}
    DEPENDS "${model}" ${weights} $<TARGET_FILE:TraceJIT::cli> $<TARGET_FILE:TraceJIT::tracejit>
    COMMENT "Compiling the model ${arg_NAME}"
    VERBATIM)
  add_custom_target(${target}_${arg_NAME}_model DEPENDS "${library}")
  _tracejit_link_model(${target} "${library}" "${folder}")
  add_dependencies(${target} ${target}_${arg_NAME}_model)
endfunction()
