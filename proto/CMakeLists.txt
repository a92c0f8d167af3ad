find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

file(GLOB_RECURSE own_protos RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.proto)
foreach(proto ${own_protos})
  string(REGEX REPLACE "\\.proto$" "" stem ${CMAKE_CURRENT_BINARY_DIR}/${proto})
  set(outputs ${stem}.pb.cc ${stem}.pb.h)
  set(grpc_flags)
  if(proto MATCHES "_service|reflection")
    list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
    list(APPEND stubs ${stem}.grpc.pb.cc)
    set(grpc_flags --grpc_out=${CMAKE_CURRENT_BINARY_DIR} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
  endif()
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND protobuf::protoc -I. --cpp_out=${CMAKE_CURRENT_BINARY_DIR} ${grpc_flags} ${proto}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${own_protos})
  list(APPEND generated ${outputs})
endforeach()

# The path of each unary RPC, by its two types. Finding it by reflection would take a sixth of a short command.
set(methods "#pragma once\nnamespace fairshare::v1 {\n")
file(GLOB services fairshare/v1/*_service.proto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${services})
foreach(file ${services})
  file(READ ${file} text)
  string(REGEX MATCH "\nservice ([A-Za-z]+)" service "${text}")
  set(service ${CMAKE_MATCH_1})
  string(REGEX MATCHALL "rpc [A-Za-z]+\\([A-Za-z]+\\) returns \\([A-Za-z]+\\)" calls "${text}")
  list(TRANSFORM calls REPLACE "rpc (.+)\\((.+)\\) returns \\((.+)\\)"
    "constexpr const char* MethodPath(const class \\2*, const class \\3*) { return \"/fairshare.v1.${service}/\\1\"@ }\n")
  string(APPEND methods ${calls})
endforeach()
string(REPLACE @ ";" methods "${methods}}\n")
file(CONFIGURE OUTPUT fairshare/v1/methods.h CONTENT "${methods}")

list(REMOVE_ITEM generated ${stubs})
add_library(protos STATIC ${generated})
# Generated messages reuse the names of their statics.
set_target_properties(protos PROPERTIES UNITY_BUILD OFF)
target_include_directories(protos SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(protos PUBLIC rpc)

# The stubs are mostly gRPC's headers, so they are one unit. Nothing in them is hot.
list(JOIN stubs "\"\n#include \"" included)
file(CONFIGURE OUTPUT stubs.cc CONTENT "#include \"${included}\"\n")
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/stubs.cc PROPERTIES COMPILE_OPTIONS -O1 OBJECT_DEPENDS "${stubs}")
target_sources(protos PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/stubs.cc)
