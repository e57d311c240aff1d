shardwright_component(cost USES base hardware layout model problem schedule stack
  PRIVATE TBB::tbb)
target_link_libraries(shardwright_cost PUBLIC Boost::headers)
