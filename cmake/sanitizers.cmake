if(SHARDWRIGHT_SANITIZE OR SHARDWRIGHT_FUZZ)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -fno-omit-frame-pointer)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")  # It compiles faster than -O3, and keeps the assertions.
  add_link_options(${sanitizers})
  # The address sanitizer misses an index that is past a vector's size but within its capacity.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
if(SHARDWRIGHT_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
