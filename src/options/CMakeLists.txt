shardwright_component(options SOURCES mindspore_options.cpp option_table.cpp remarks.cpp USES base)
target_link_libraries(shardwright_options PRIVATE Boost::headers)
