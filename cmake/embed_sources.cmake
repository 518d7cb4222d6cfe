# Writes OUTPUT, a C file that defines what codegen/aot/sources.h declares. FILES are under ROOT.

set(arrays "")
set(entries "")
set(count 0)
foreach(path IN LISTS FILES)
  file(READ "${ROOT}/${path}" digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  string(APPEND arrays "static const unsigned char file${count}[] = {${bytes}};\n")
  string(APPEND entries "    {\"${path}\", {(const char *)file${count}, sizeof file${count}}},\n")
  math(EXPR count "${count} + 1")
endforeach()

file(WRITE "${OUTPUT}"
  "#include \"codegen/aot/sources.h\"\n${arrays}"
  "const SourceFile RUNTIME_SOURCES[] = {\n${entries}    {0}};\n")
