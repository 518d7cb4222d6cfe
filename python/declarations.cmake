# Writes the public header to OUTPUT as cffi reads it: declarations, with no directive and no code.

# cffi knows the standard types by name, so the standard headers are left empty.
foreach(header IN ITEMS stdbool.h stddef.h stdint.h)
  file(WRITE empty_headers/${header} "")
endforeach()

execute_process(
  COMMAND ${COMPILER} -E -P -nostdinc -I empty_headers -I ${INCLUDE} ${INCLUDE}/tracejit/tracejit.h
  OUTPUT_VARIABLE text
  COMMAND_ERROR_IS_FATAL ANY)

string(REGEX REPLACE "#pragma[^\n]*" "" text "${text}")
string(REGEX REPLACE "static inline [^}]*}" "" text "${text}")
string(REGEX REPLACE "\n[ \n]*\n" "\n" text "${text}")
file(WRITE ${OUTPUT} "${text}")
