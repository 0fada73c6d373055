# Writes OUTPUT, the C source of PAGE_FILES, for the files beside INDEX. With no INDEX the list is empty.
# The assembler reads the files, which is far quicker than compiling them as arrays.

set(paths "")
if(INDEX)
  get_filename_component(folder ${INDEX} DIRECTORY)
  file(GLOB_RECURSE paths RELATIVE ${folder} ${folder}/*)
endif()

set(source "#include \"server/studio/files.h\"\n\n")
set(table "")
foreach(path ${paths})
  string(MAKE_C_IDENTIFIER "page_${path}" name)
  # A compiler cache sees only this text, so it must change with the file.
  file(SHA1 ${folder}/${path} hash)
  string(APPEND source "__asm__(\".pushsection .rodata\\n${name}: .incbin \\\"${folder}/${path}\\\"\\n"
                       "${name}_end:\\n.popsection # ${hash}\");\n"
                       "extern const char ${name}[], ${name}_end[];\n")
  string(APPEND table "    {\"${path}\", ${name}, ${name}_end},\n")
endforeach()
file(WRITE ${OUTPUT} "${source}\nconst PageFile PAGE_FILES[] = {\n${table}    {0},\n};\n")
