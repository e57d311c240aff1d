shardwright_component(layout SOURCES layout.cpp mesh.cpp move.cpp)
