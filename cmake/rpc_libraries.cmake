# The targets `abseil`, `protobuf_runtime` and `rpc`. As shared libraries these are some fifty files, and loading
# them is most of the time that a command takes. So they are linked statically where the system has the archives.
find_package(absl REQUIRED)
# Only its own file says which parts of Abseil a recent protobuf needs.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

add_library(abseil INTERFACE)
add_library(protobuf_runtime INTERFACE)
add_library(rpc INTERFACE)
find_library(GRPC_ARCHIVE libgrpc++.a)
option(FAIRSHARE_SHARED_RPC "Link gRPC, protobuf, Abseil and RE2 as shared libraries" OFF)
if(FAIRSHARE_SHARED_RPC OR NOT GRPC_ARCHIVE)
  target_link_libraries(abseil INTERFACE absl::status absl::statusor absl::strings absl::str_format absl::time
    absl::btree absl::flat_hash_map absl::node_hash_map absl::synchronization
    $<TARGET_NAME_IF_EXISTS:absl::log_initialize> PkgConfig::RE2)
  target_link_libraries(protobuf_runtime INTERFACE protobuf::libprotobuf)
  target_link_libraries(rpc INTERFACE abseil protobuf_runtime PkgConfig::GRPC)
  return()
endif()

cmake_path(GET GRPC_ARCHIVE PARENT_PATH folder)
file(GLOB abseil_archives ${folder}/libabsl_*.a)
list(JOIN abseil_archives "," abseil_archives)
target_link_libraries(abseil INTERFACE "$<LINK_GROUP:RESCAN,${folder}/libre2.a,${abseil_archives}>" Threads::Threads)
# Each needs those before it. Bare paths would leave CMake to guess the order.
set(needed abseil cares OpenSSL::SSL ZLIB::ZLIB)
foreach(name protobuf address_sorting upb gpr grpc grpc++)
  add_library(archive::${name} STATIC IMPORTED)
  set_target_properties(archive::${name} PROPERTIES
    IMPORTED_LOCATION ${folder}/lib${name}.a INTERFACE_LINK_LIBRARIES "${needed}")
  set(needed archive::${name})
endforeach()
target_link_libraries(protobuf_runtime INTERFACE archive::protobuf)
target_link_libraries(rpc INTERFACE ${needed})
