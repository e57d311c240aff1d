shardwright_component(io USES base model problem partition plan mindspore launchers
  PRIVATE Boost::json HDF5::HDF5 Iconv::Iconv ZLIB::ZLIB ONNX::onnx_proto protobuf::libprotobuf)

# Its private state has a type of its own file, which GCC takes amiss in an included source.
set_source_files_properties(checkpoint/hdf5_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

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
