cmake_minimum_required(VERSION 3.25)
project(fairshare VERSION 0.2.0 LANGUAGES CXX)

option(FAIRSHARE_TESTS "Build the tests and benchmarks" ON)
option(FAIRSHARE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FAIRSHARE_FUZZ "Build the fuzzer; needs Clang and FAIRSHARE_SANITIZE" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Fused multiply-adds round differently, and one scenario must give one result on every machine.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

set(static_linking -static-pie)
# The libraries of an environment made from environment.yaml must not be mixed with the system's.
if(EXISTS $ENV{CONDA_PREFIX}/lib/cmake/grpc)
  list(PREPEND CMAKE_PREFIX_PATH $ENV{CONDA_PREFIX})
  set(CMAKE_IGNORE_PREFIX_PATH /usr /usr/local)
  # Its compiler adds an rpath, with which a static PIE crashes as it starts.
  set(static_linking -static)
endif()
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(pugixml REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(SMARTCOLS REQUIRED IMPORTED_TARGET smartcols)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd gnutls)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(PMIX IMPORTED_TARGET pmix)
include(cmake/rpc_libraries.cmake)
include(cmake/quick_start.cmake)

# Generated code is never sanitized, so the compiler cache serves both builds.
add_subdirectory(proto)
if(FAIRSHARE_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1 -DNDEBUG -D_GLIBCXX_ASSERTIONS")
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(FAIRSHARE_FUZZ)
  target_compile_options(protos PRIVATE -O0)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -DNDEBUG -D_GLIBCXX_ASSERTIONS")
  add_compile_options(-fsanitize=fuzzer-no-link -Wno-missing-designated-field-initializers -Wno-deprecated-declarations)
endif()

# Most of a file's compile time is the headers of protobuf and gRPC, so files are compiled in groups.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)

# The library `name` is every source file under src/name, and links what follows.
function(fairshare_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX /supervisor/)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PUBLIC ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 36)
endfunction()

fairshare_library(base abseil PkgConfig::UTF8PROC)
fairshare_library(resources base)
fairshare_library(scheduler resources)
fairshare_library(config scheduler yaml-cpp pugixml::pugixml)
fairshare_library(api scheduler protos nlohmann_json::nlohmann_json yaml-cpp PkgConfig::NGHTTP2 OpenSSL::SSL)
fairshare_library(store api PkgConfig::SQLITE ZLIB::ZLIB)
fairshare_library(auth store OpenSSL::Crypto)
fairshare_library(server auth config spdlog::spdlog PkgConfig::PROMETHEUS Threads::Threads)
fairshare_library(sim api config ZLIB::ZLIB)

fairshare_library(web server PkgConfig::MICROHTTPD)
file(GLOB page_files CONFIGURE_DEPENDS src/web/page/* third_party/uplot/*)
list(FILTER page_files EXCLUDE REGEX "\\.ts$")
add_custom_command(
  OUTPUT page_assets.cc
  COMMAND ${CMAKE_COMMAND} "-DFILES=${page_files}" -DOUTPUT=page_assets.cc -P ${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake
  DEPENDS ${page_files} cmake/embed_files.cmake
  VERBATIM)
target_sources(web PRIVATE page_assets.cc)
set_source_files_properties(${PROJECT_BINARY_DIR}/page_assets.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(supervisor_protocol STATIC src/agent/supervisor/protocol.cc src/agent/supervisor/cgroup.cc)
target_include_directories(supervisor_protocol PUBLIC src)
file(GLOB supervisor_sources CONFIGURE_DEPENDS src/agent/supervisor/*.cc)
list(FILTER supervisor_sources EXCLUDE REGEX "/(protocol|cgroup).cc")
add_executable(fairshare-supervisor ${supervisor_sources})
target_link_libraries(fairshare-supervisor PRIVATE supervisor_protocol)
fairshare_library(agent api supervisor_protocol pugixml::pugixml spdlog::spdlog Threads::Threads)

file(GLOB tasks_sources CONFIGURE_DEPENDS src/tasks/*.cc)
if(NOT PMIX_FOUND)
  message(STATUS "Without PMIx, gangs can start MPICH but not Open MPI")
  list(TRANSFORM tasks_sources REPLACE /pmix_host.cc /without_pmix/pmix_host.cc)
endif()
add_executable(fairshare-tasks ${tasks_sources})
target_link_libraries(fairshare-tasks PRIVATE api $<TARGET_NAME_IF_EXISTS:PkgConfig::PMIX>)

fairshare_library(kube api config CURL::libcurl spdlog::spdlog Threads::Threads)
fairshare_library(client api config Threads::Threads)
fairshare_library(cli client web sim agent kube CLI11::CLI11 PkgConfig::SMARTCOLS)
fairshare_library(slurm client)
add_executable(fairshare-slurm src/slurm_main.cc)
target_link_libraries(fairshare-slurm PRIVATE slurm)
add_executable(fairshare src/main.cc)
target_link_libraries(fairshare PRIVATE cli slurm)
add_dependencies(fairshare fairshare-slurm fairshare-supervisor fairshare-tasks)

set(slurm_commands sacct sacctmgr salloc sbatch scancel scontrol sinfo squeue srun sshare)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/slurm)
foreach(name ${slurm_commands})
  file(CREATE_LINK ../fairshare-slurm ${PROJECT_BINARY_DIR}/slurm/${name} SYMBOLIC)
endforeach()

# As one unit, the path of a grant is inlined across its files.
if(NOT FAIRSHARE_FUZZ)
  set_target_properties(scheduler PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
endif()
if(NOT FAIRSHARE_SANITIZE)
  # GCC would otherwise spend its allowance for inlining long before it came to that path.
  target_compile_options(scheduler PRIVATE -O3 $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=150>)
  # It starts once for each command, and loading shared libraries would take longer than all else it does.
  target_link_options(fairshare-supervisor PRIVATE ${static_linking})
  # Messages are allocated on one thread and freed on another, at which glibc's allocator is slow.
  find_library(JEMALLOC jemalloc REQUIRED)
  target_link_libraries(store PUBLIC ${JEMALLOC})
  link_for_quick_start(fairshare-slurm)
  set(optimization_of_cold_code -O1)
else()
  set(optimization_of_cold_code -O0)
  list(APPEND cold_code server web)
endif()
# It compiles much sooner.
foreach(target config client cli slurm kube fairshare-tasks agent ${cold_code})
  target_compile_options(${target} PRIVATE ${optimization_of_cold_code})
endforeach()

set_source_files_properties(src/base/version.cc PROPERTIES COMPILE_DEFINITIONS FAIRSHARE_VERSION="${PROJECT_VERSION}")

include(cmake/packaging.cmake)

if(FAIRSHARE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
