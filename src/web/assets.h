// The files of the page, which cmake/embed_files.cmake puts into the binary.
#pragma once

#include <map>
#include <string_view>

namespace fairshare {

// By file name.
const std::map<std::string_view, std::string_view>& PageAssets();

}  // namespace fairshare
