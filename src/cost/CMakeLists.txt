shardwright_component(cost
  SOURCES
    candidates.cpp
    cluster.cpp
    dataflow.cpp
    model_source.cpp
    move_planner.cpp
    network.cpp
    roofline.cpp
    step_graph.cpp
    time_model.cpp
  USES base layout model problem
  PRIVATE TBB::tbb)
target_link_libraries(shardwright_cost PUBLIC Boost::headers)
