cmake_minimum_required(VERSION 3.22)
project(two_meshes LANGUAGES CXX)

find_package(shardwright 0.1 REQUIRED)
add_executable(two_meshes two_meshes.cpp)
target_link_libraries(two_meshes PRIVATE shardwright::shardwright)
