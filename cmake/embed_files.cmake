# Writes OUTPUT, the source of PageAssets(), from FILES. Run with `cmake -P`.
set(entries)
foreach(file ${FILES})
  cmake_path(GET file FILENAME name)
  file(SIZE ${file} size)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "      {\"${name}\", {\"${escaped}\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"web/assets.h\"

const std::map<std::string_view, std::string_view>& fairshare::PageAssets() {
  static const std::map<std::string_view, std::string_view> kAssets = {
${entries}  };
  return kAssets;
}
")
