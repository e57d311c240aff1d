shardwright_component(base PRIVATE Boost::headers)
target_include_directories(shardwright_base SYSTEM PRIVATE "${XXHASH_INCLUDE_DIR}")
