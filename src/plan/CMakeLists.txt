shardwright_component(plan USES cost mindspore partition
  PRIVATE Boost::headers TBB::tbb)
