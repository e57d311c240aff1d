shardwright_component(mindspore USES plan PRIVATE TBB::tbb)
