shardwright_component(calibration USES planner
  PRIVATE hwy::hwy TBB::tbb)
set_source_files_properties(matrix_product.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
