shardwright_component(layout)
target_link_libraries(shardwright_layout PUBLIC Boost::headers)
