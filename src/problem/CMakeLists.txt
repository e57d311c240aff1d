shardwright_component(problem USES base)
target_link_libraries(shardwright_problem PUBLIC Boost::headers)
