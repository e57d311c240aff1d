shardwright_component(io
  SOURCES
    byte_source.cpp
    checkpoint_file.cpp
    checkpoint_header.cpp
    checkpoint_store.cpp
    cluster_file.cpp
    config_families.cpp
    config_fields.cpp
    config_parts.cpp
    config_reader.cpp
    contest_reader.cpp
    decoding.cpp
    file_lock.cpp
    graph_reader.cpp
    hdf5_file.cpp
    input.cpp
    input_file.cpp
    json.cpp
    json_document.cpp
    json_events.cpp
    layout_files.cpp
    onnx_annotations.cpp
    onnx_inlining.cpp
    onnx_nodes.cpp
    onnx_parameters.cpp
    onnx_reader.cpp
    onnx_stream.cpp
    onnx_tensor.cpp
    options_reader.cpp
    output_file.cpp
    plan_claims.cpp
    plan_fields.cpp
    plan_reader.cpp
    plan_writer.cpp
    raw_file.cpp
    report_page.cpp
    step_options.cpp
    strategy_file.cpp
    unzipping.cpp
    wire_reader.cpp
  USES base model problem partition plan
  PRIVATE Boost::json HDF5::HDF5 Iconv::Iconv ZLIB::ZLIB ONNX::onnx_proto protobuf::libprotobuf)

# Its private state has a type of its own file, which GCC takes amiss in an included source.
set_source_files_properties(hdf5_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The report's style and scripts are compiled into the program.
set(report_script "")
foreach(part IN ITEMS elements.js charts.js operators.js sections.js)
  file(READ report/${part} text)
  string(APPEND report_script "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/${part})
endforeach()
file(READ report/style.css report_style)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/style.css)
configure_file(report/report_parts.h.in generated/report_parts.h @ONLY)
target_include_directories(shardwright_io PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
