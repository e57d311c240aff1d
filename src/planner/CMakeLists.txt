shardwright_component(planner USES plan launchers mindspore search PRIVATE TBB::tbb)
