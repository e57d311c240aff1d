shardwright_component(base SOURCES checksum.cpp numbers.cpp)
target_include_directories(shardwright_base SYSTEM PRIVATE "${XXHASH_INCLUDE_DIR}")
