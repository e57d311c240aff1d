shardwright_component(calibration
  SOURCES matrix_product.cpp measure_cluster.cpp
  USES cost partition
  PRIVATE hwy::hwy)
set_source_files_properties(matrix_product.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
