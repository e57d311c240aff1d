#include "io/input.h"

#include <boost/json/serialize.hpp>

#include "io/graph/contest_reader.h"
#include "io/graph/graph_reader.h"
#include "io/huggingface/config_reader.h"
#include "io/limits.h"
#include "io/onnx/onnx_reader.h"
#include "io/stream/shared_file.h"

namespace shardwright {
namespace {

enum class JsonKind : std::uint8_t { contest, graph, config, plan, cluster, unknown };

bool has_operator_with_inputs(const JsonDocument& document) {
  const auto operators = document.lists.find("operators");
  if (operators == document.lists.end() || operators->second.size == 0) return false;
  const boost::json::array entries = operators->second.chunk(0);
  boost::system::error_code absent;
  const boost::json::value* inputs = entries.front().find_pointer("/inputs", absent);
  return inputs != nullptr && inputs->is_array();
}

// A config.json may have any key, and the other inputs may have notes. So a document is known by
// the structure that its kind must have, and never by the presence of one key.
JsonKind kind_by_structure(const JsonDocument& document) {
  const auto at = [&](std::string_view pointer) {
    boost::system::error_code absent;
    return document.outline.find_pointer(pointer, absent);
  };
  const auto is_list = [&](std::string_view pointer) {
    return at(pointer) && at(pointer)->is_array();
  };
  const auto is_text = [&](std::string_view pointer, std::string_view start = "") {
    return at(pointer) && at(pointer)->is_string() && at(pointer)->get_string().starts_with(start);
  };
  if (is_text("/format", "shardwright-plan/") && is_text("/status")) return JsonKind::plan;
  if (is_list("/problem/nodes/costs")) return JsonKind::contest;
  if (is_list("/tensors") && has_operator_with_inputs(document)) return JsonKind::graph;
  if (is_text("/model_type")) return JsonKind::config;
  return is_text("/format", "shardwright-cluster/") ? JsonKind::cluster : JsonKind::unknown;
}

// For a document with a fault. The reader of the kind that it most resembles names the fault.
JsonKind kind_by_keys(const JsonField& document) {
  if (document.find("model_type") || document.find("num_hidden_layers")) return JsonKind::config;
  if (document.find("operators") || document.find("tensors")) return JsonKind::graph;
  if (document.find("problem")) return JsonKind::contest;
  if (document.find("levels") || document.find("base")) return JsonKind::cluster;
  return JsonKind::unknown;
}

// A file whose syntax has been read.
using Parsed = std::variant<Problem, JsonDocument, OnnxModel>;

Parsed parse_by_content(InputFile& file, ChunkShare share) {
  const std::string_view head = file.peek();
  const std::size_t first = head.find_first_not_of(" \t\r\n");
  if (first == head.npos || head[first] == '{') {
    // A contest problem can be gigabytes of JSON, so it is not parsed as a document if it says
    // early enough what it is.
    if (starts_contest_problem(head)) return read_contest_problem(file);
    return parse_json_document(file, kLongListsOfGraph, kMostDocumentBytes, JsonDialect::python,
                               share);
  }
  // Every exporter writes the IR version first: field 1, an integer.
  if (head.starts_with('\x08')) return parse_onnx_without_weights(file, share);
  throw InputError(
      "this is neither an ONNX model nor a JSON object; give an ONNX model, a config.json, graph "
      "JSON or a contest problem");
}

Input read_json(const JsonDocument& whole, DimensionBindings& dimensions, const Communicator& ranks,
                const SizeCheck& expect_room) {
  const JsonField document(whole.outline);
  const JsonKind kind = kind_by_structure(whole);
  switch (kind != JsonKind::unknown ? kind : kind_by_keys(document)) {
    case JsonKind::contest: {
      const std::string text = boost::json::serialize(whole.outline);
      InputFile again(view_bytes(text));
      return read_contest_problem(again);
    }
    case JsonKind::graph:
      if (const auto operators = whole.lists.find("operators"); operators != whole.lists.end()) {
        expect_room(operators->second.size);
      }
      return link(read_graph_json(whole, dimensions, ranks));
    case JsonKind::config:
      return graph_of_config(document, dimensions, expect_room);
    case JsonKind::plan:
      throw InputError("this is a plan; give the model or problem that it was made for");
    case JsonKind::cluster:
      throw InputError("this is a cluster file; give it with --cluster, and a model as the input");
    case JsonKind::unknown:
      break;
  }
  throw InputError(
      "this JSON has none of \"model_type\" (a config.json), \"operators\" (a graph) and "
      "\"problem\" (a contest problem); give one of those, or an ONNX model");
}

// Collective.
Input input_from(Parsed parsed, const std::map<std::string, std::int64_t>& sizes,
                 const Communicator& ranks, const SizeCheck& expect_room) {
  DimensionBindings dimensions(sizes);
  Input input;
  if (auto* model = std::get_if<OnnxModel>(&parsed)) {
    expect_room(model->nodes.size());
    input = link(read_onnx(std::move(*model), dimensions, ranks));
  } else if (const auto* document = std::get_if<JsonDocument>(&parsed)) {
    input = read_json(*document, dimensions, ranks, expect_room);
  } else {
    input = std::get<Problem>(std::move(parsed));
  }
  dimensions.expect_all_used();
  return input;
}

// Collective. Returns the file's checksum.
std::uint64_t parse_in_shares(const std::filesystem::path& path, const Communicator& ranks,
                              Parsed& parsed) {
  const auto parse = [&](ChunkShare share) {
    return read_on_every_rank(path, ranks,
                              [&](InputFile& file) { parsed = parse_by_content(file, share); });
  };
  if (ranks.size() == 1 || is_pipe(path, ranks)) return parse({});
  try {
    return parse({static_cast<std::size_t>(ranks.rank()), static_cast<std::size_t>(ranks.size())});
  } catch (const InputError&) {
    // A fault in one rank's share would look as if that rank had another file. When each has parsed
    // everything, the two cases can be told apart.
    return parse({});
  }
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
  return input_from(parse_by_content(file, {}), dimensions, {}, accept_any_size);
}

Input read_input(const std::filesystem::path& path,
                 const std::map<std::string, std::int64_t>& dimensions) {
  return naming_file(path, [&] {
    InputFile file(path);
    return read_input(file, dimensions);
  });
}

SharedInput read_input_in_shares(const std::filesystem::path& path,
                                 const std::map<std::string, std::int64_t>& dimensions,
                                 const Communicator& ranks, const SizeCheck& expect_room) {
  Parsed parsed;
  const std::uint64_t checksum = parse_in_shares(path, ranks, parsed);
  return naming_file(path, [&] {
    return SharedInput{input_from(std::move(parsed), dimensions, ranks, expect_room), checksum};
  });
}

}  // namespace shardwright
