shardwright_component(calibration USES hardware partition
  PRIVATE hwy::hwy)
set_source_files_properties(matrix_product.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
