# shardwright_component(NAME [EXCEPT FILE...] [USES COMPONENT...] [PRIVATE LIBRARY...])
#
# Makes a library of every source in the calling folder and its subfolders. Its headers are reached
# as "NAME/header.h" through a link that only its dependants are told of, so including a header of
# any other folder fails to compile.
function(shardwright_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "EXCEPT;USES;PRIVATE")
  set(headers "${PROJECT_BINARY_DIR}/headers/${name}")
  file(MAKE_DIRECTORY "${headers}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${headers}/${name}" SYMBOLIC)

  file(GLOB_RECURSE sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS *.cpp)
  list(REMOVE_ITEM sources ${arg_EXCEPT})
  add_library(shardwright_${name} STATIC ${sources})
  list(TRANSFORM arg_USES PREPEND shardwright_)
  target_include_directories(shardwright_${name} PUBLIC "${headers}")
  target_link_libraries(shardwright_${name}
    PUBLIC shardwright_headers ${arg_USES}
    PRIVATE fmt::fmt ${arg_PRIVATE})
endfunction()
