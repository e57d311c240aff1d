shardwright_component(model USES base PRIVATE Boost::headers)
