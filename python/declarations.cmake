# Writes the public header to OUTPUT as cffi reads it: declarations, with no directive and no code.

# cffi knows the standard types by name, so the standard headers need hold no more than constants.
file(WRITE standard/stdbool.h "")
file(WRITE standard/stddef.h "")
file(WRITE standard/stdint.h "#define INT32_MIN (-2147483648)\n")

execute_process(
  COMMAND ${COMPILER} -E -P -w -nostdinc -I standard -I ${INCLUDE} ${INCLUDE}/tracejit/tracejit.h
  OUTPUT_VARIABLE text
  COMMAND_ERROR_IS_FATAL ANY)

string(REGEX REPLACE "#pragma[^\n]*" "" text "${text}")
string(REGEX REPLACE "static inline [^}]*}" "" text "${text}")
string(REGEX REPLACE "\n[ \n]*\n" "\n" text "${text}")
file(WRITE ${OUTPUT} "${text}")
