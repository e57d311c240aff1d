#include "io/input.h"

#include <boost/json/serialize.hpp>

#include "io/graph/contest_reader.h"
#include "io/graph/graph_reader.h"
#include "io/huggingface/config_reader.h"
#include "io/limits.h"
#include "io/onnx/onnx_reader.h"

namespace shardwright {
namespace {

Graph graph_of_config(const JsonField& document, DimensionBindings& dimensions) {
  const TransformerConfig config = read_transformer_config(document);
  const std::int64_t batch = dimensions.size_of("batch", "the input");
  Graph graph = build_transformer(config, batch, dimensions.size_of("sequence", "the input"));
  if (document.find("quantization_config")) {
    graph.add_warning("quantization_config is not used: the model is planned unquantised");
  }
  return graph;
}

Input read_json(InputFile& file, DimensionBindings& dimensions) {
  // A contest problem can be gigabytes of JSON, so it is not parsed as a document if it says
  // early enough what it is.
  if (starts_contest_problem(file.peek())) return read_contest_problem(file);
  const boost::json::value value = parse_json(file, kMostDocumentBytes);
  const JsonField document(value);
  if (document.find("problem")) {
    const std::string text = boost::json::serialize(value);
    InputFile again(view_bytes(text));
    return read_contest_problem(again);
  }
  if (const std::optional<JsonField> format = document.find("format")) {
    if (format->text().starts_with("shardwright-cluster/")) {
      throw InputError("this is a cluster file; give it with --cluster, and a model as the input");
    }
    throw InputError("this is a plan; give the model or problem that it was made for");
  }
  if (document.find("operators") || document.find("tensors")) {
    return link(read_graph_json(document, dimensions));
  }
  if (document.find("model_type") || document.find("num_hidden_layers")) {
    return graph_of_config(document, dimensions);
  }
  throw InputError(
      "this JSON has none of \"model_type\" (a config.json), \"operators\" (a graph) and "
      "\"problem\" (a contest problem); give one of those, or an ONNX model");
}

Input read_by_content(InputFile& file, DimensionBindings& dimensions) {
  const std::string_view head = file.peek();
  const std::size_t first = head.find_first_not_of(" \t\r\n");
  if (first == head.npos || head[first] == '{') return read_json(file, dimensions);
  // Every exporter writes the IR version first: field 1, an integer.
  if (head.starts_with('\x08')) return link(read_onnx(file, dimensions));
  throw InputError(
      "this is neither an ONNX model nor a JSON object; give an ONNX model, a config.json, graph "
      "JSON or a contest problem");
}

}  // namespace

std::filesystem::path input_file_at(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!is_directory(path, ignored)) return path;
  if (exists(path / "config.json", ignored)) return path / "config.json";
  throw InputError(path.string() +
                   ": this folder has no config.json; give the model's file itself");
}

Input read_input(InputFile& file, const std::map<std::string, std::int64_t>& dimensions) {
  DimensionBindings bindings(dimensions);
  Input input = read_by_content(file, bindings);
  bindings.expect_all_used();
  return input;
}

Input read_input(const std::filesystem::path& path,
                 const std::map<std::string, std::int64_t>& dimensions) {
  return naming_file(path, [&] {
    InputFile file(path);
    return read_input(file, dimensions);
  });
}

}  // namespace shardwright
