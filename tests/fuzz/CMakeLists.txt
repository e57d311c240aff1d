add_library(fuzzed_readers STATIC checkpoint_patches.cpp readers.cpp)
target_link_libraries(fuzzed_readers PUBLIC test_support)

# Without libFuzzer it is only compiled, so that it stays sound.
if(SHARDWRIGHT_FUZZ)
  add_executable(fuzzer fuzzer.cpp)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzzer OBJECT fuzzer.cpp)
endif()
target_link_libraries(fuzzer PRIVATE fuzzed_readers)
