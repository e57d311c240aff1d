shardwright_component(io USES base model problem partition plan mindspore launchers calibration
  PRIVATE Boost::json HDF5::HDF5 Iconv::Iconv ZLIB::ZLIB ONNX::onnx_proto protobuf::libprotobuf)

# Its private state has a type of its own file, which GCC takes amiss in an included source.
set_source_files_properties(hdf5/hdf5_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The report's style and scripts are compiled into the program.
set(report_script "")
foreach(part IN ITEMS elements.js charts.js operators.js stages.js timeline.js sections.js)
  file(READ report/${part} text)
  string(APPEND report_script "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/${part})
endforeach()
file(READ report/style.css report_style)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/style.css)
configure_file(report/report_parts.h.in generated/report_parts.h @ONLY)
target_include_directories(shardwright_io PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

# So are the built-in stacks, in a unit of their own so that new numbers compile quickly.
file(GLOB stack_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/stacks/*.stack.json")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${stack_files})
set(stacks_json "")
foreach(file IN LISTS stack_files)
  file(READ "${file}" text)
  list(APPEND stacks_json "${text}")
endforeach()
list(JOIN stacks_json "," stacks_json)
set(stacks_source "${CMAKE_CURRENT_BINARY_DIR}/generated/built_in_stacks.cpp")
configure_file(settings/built_in_stacks.cpp.in "${stacks_source}" @ONLY)
target_sources(shardwright_io PRIVATE "${stacks_source}")
set_source_files_properties("${stacks_source}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
