shardwright_component(io
  SOURCES
    config_reader.cpp
    contest_reader.cpp
    graph_reader.cpp
    input.cpp
    input_file.cpp
    json.cpp
    onnx_reader.cpp
    onnx_stream.cpp
    output_file.cpp
    plan_reader.cpp
    plan_writer.cpp
  USES model problem plan
  PRIVATE Boost::json ZLIB::ZLIB onnx_proto protobuf::libprotobuf)
