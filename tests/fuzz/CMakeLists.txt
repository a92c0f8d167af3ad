# The targets are plain functions. Every build replays their inputs; only scripts/fuzz mutates them.
file(GLOB target_sources CONFIGURE_DEPENDS *.cc)
list(FILTER target_sources EXCLUDE REGEX _test.cc)
add_library(fuzz_targets STATIC ${target_sources})
target_include_directories(fuzz_targets PUBLIC ..)
target_link_libraries(fuzz_targets PUBLIC store sim)
target_compile_options(fuzz_targets PRIVATE -Og -fno-sanitize=undefined,float-cast-overflow)

fairshare_test(fuzz_input_tests FILES inputs_test.cc LINK fuzz_targets)

if(FAIRSHARE_FUZZ)
  # Only the product's coverage should steer the fuzzer.
  target_compile_options(fuzz_targets PRIVATE -O1 -fno-sanitize=fuzzer-no-link)
  # Tracing its sums would slow every run, and no input has to guess them.
  target_compile_options(scheduler PRIVATE -fno-sanitize-coverage=trace-cmp)
  add_executable(fuzzer engine/entry.cc engine/mutations.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_compile_options(fuzzer PRIVATE -fno-sanitize=fuzzer-no-link)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
