shardwright_component(api EXCEPT session.cpp USES io planner PRIVATE TBB::tbb)
target_link_libraries(shardwright_api PUBLIC MPI::MPI_CXX)

# The program and the tests link the session statically, with all that lies behind it.
add_library(shardwright_session OBJECT session.cpp)
target_link_libraries(shardwright_session PUBLIC shardwright_api)
target_compile_definitions(shardwright_session PRIVATE SHARDWRIGHT_VERSION="${PROJECT_VERSION}")

add_library(shardwright_library SHARED)
add_library(shardwright::shardwright ALIAS shardwright_library)
target_link_libraries(shardwright_library PUBLIC MPI::MPI_CXX PRIVATE shardwright_session)
target_include_directories(shardwright_library INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_compile_features(shardwright_library INTERFACE cxx_std_20)
# The structs of options grow, so a program is compiled again for each minor release.
set_target_properties(shardwright_library PROPERTIES
  OUTPUT_NAME shardwright EXPORT_NAME shardwright LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
