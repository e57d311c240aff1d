shardwright_component(search USES base problem partition
  PRIVATE Boost::headers hwy::hwy)
# Highway compiles this file once for each instruction set, by including it again.
set_source_files_properties(simd/kernels_vector.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Bounds are computed while rounding down, so the compiler must not assume rounding to nearest.
target_compile_options(shardwright_search PRIVATE -frounding-math)
