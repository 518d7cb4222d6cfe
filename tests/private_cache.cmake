# Points every test of the project at a cache in the build tree, so that none touches the user's.

# CTest may be started in any folder of the build, so each one reads the setting.
function(tracejit_use_test_setting folder script)
  set_property(DIRECTORY ${folder} APPEND PROPERTY TEST_INCLUDE_FILES ${script})
  get_property(children DIRECTORY ${folder} PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    tracejit_use_test_setting(${child} ${script})
  endforeach()
endfunction()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/test_cache_setting.cmake @ONLY CONTENT [[
set(ENV{TRACEJIT_CACHE_DIR} "@PROJECT_BINARY_DIR@/cache")
unset(ENV{TRACEJIT_CACHE_BYTES})
]])
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR}
  CALL tracejit_use_test_setting ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/test_cache_setting.cmake)
