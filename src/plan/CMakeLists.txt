shardwright_component(plan USES cost partition PRIVATE TBB::tbb)
