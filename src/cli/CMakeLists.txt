shardwright_component(cli
  SOURCES arguments.cpp completion.cpp manual.cpp parsed_arguments.cpp progress_line.cpp signals.cpp
  USES api
  PRIVATE Boost::program_options)

add_executable(shardwright main.cpp)
target_link_libraries(shardwright PRIVATE shardwright_cli shardwright_session)
