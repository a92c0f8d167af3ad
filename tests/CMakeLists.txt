find_package(benchmark REQUIRED)
find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC config GTest::gmock GTest::gtest)
# GCC 12 reports overruns that are not there when it inlines a one-element initializer list.
target_compile_options(test_support PUBLIC -Wno-array-bounds)
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}" BINARY="$<TARGET_FILE:fairshare>")

function(fairshare_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "FILES;LINK")
  file(GLOB sources CONFIGURE_DEPENDS ${test_FILES})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE test_support GTest::gtest_main ${test_LINK})
  # The tests' own code would otherwise take as long to compile as all the rest.
  target_compile_options(${name} PRIVATE -Og -fno-sanitize=undefined,float-cast-overflow)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 1800)
endfunction()

fairshare_test(core_tests FILES base/*.cc resources/*.cc scheduler/*.cc config/*.cc)
fairshare_test(promise_tests FILES promises/*.cc LINK store)
fairshare_test(heap_use_tests FILES heap_use_test.cc)
fairshare_test(service_tests FILES api/*.cc sim/*.cc store/*.cc server/*.cc web/*.cc e2e/*.cc LINK web sim)
# Tests are listed again only after a link, and each of these files is a test.
file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.yaml)
set_property(TARGET service_tests PROPERTY LINK_DEPENDS ${scenarios})
add_library(set_clock MODULE e2e/set_clock/set_clock.cc)
add_dependencies(service_tests fairshare set_clock)
target_compile_definitions(service_tests PRIVATE SET_CLOCK="$<TARGET_FILE:set_clock>" WITH_PMIX=$<BOOL:${PMIX_FOUND}>)
fairshare_test(limit_tests FILES limits/*.cc LINK web sim agent)
add_subdirectory(fuzz)

add_test(NAME Layers.AnIncludeOutOfOrderIsRefused COMMAND ${PROJECT_SOURCE_DIR}/scripts/check-layers ${CMAKE_CURRENT_SOURCE_DIR}/layers)
set_tests_properties(Layers.AnIncludeOutOfOrderIsRefused PROPERTIES PASS_REGULAR_EXPRESSION
  "^[^\n]*shares may not include placement/room.h\n[^\n]*tables may not include accounting/ledger.h\n[^\n]*the core may not include store/recorder.h\n$")

file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cc)
add_executable(benchmarks EXCLUDE_FROM_ALL ${bench_sources})
target_link_libraries(benchmarks PRIVATE test_support store benchmark::benchmark_main)
add_executable(idle_server EXCLUDE_FROM_ALL bench/idle_server/main.cc)
target_link_libraries(idle_server PRIVATE store)
add_dependencies(benchmarks idle_server)
target_compile_definitions(benchmarks PRIVATE IDLE_SERVER="$<TARGET_FILE:idle_server>")
