shardwright_component(cli EXCEPT main.cpp USES api PRIVATE Boost::program_options)

add_executable(shardwright main.cpp)
target_link_libraries(shardwright PRIVATE shardwright_cli shardwright_session)
