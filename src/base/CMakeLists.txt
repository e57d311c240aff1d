shardwright_component(base)
target_include_directories(shardwright_base SYSTEM PRIVATE "${XXHASH_INCLUDE_DIR}")
