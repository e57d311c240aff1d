#include "io/huggingface/config_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <boost/json/serialize.hpp>

#include "io/huggingface/config_families.h"
#include "io/huggingface/quantization_config.h"

namespace shardwright {
namespace {

const ConfigFamily& family_named(std::string_view model_type, std::string_view key) {
  std::vector<std::string_view> known;
  for (const auto families : {deepseek_families(), gemma_families(), gpt_families(),
                              llama_families(), mamba_families(), qwen_families()}) {
    for (const ConfigFamily& family : families) {
      if (family.model_type == model_type) return family;
      known.push_back(family.model_type);
    }
  }
  std::ranges::sort(known);
  throw InputError(
      fmt::format("{} '{}' is not supported, only {} are; call shardwright.torch.solve_config in "
                  "Python, or export the model to ONNX and give that",
                  key, model_type, fmt::join(known, ", ")));
}

// The family of a wrapper's text model, for files that do not name it.
std::optional<std::string_view> usual_text_family(std::string_view wrapper) {
  constexpr auto kWrappers = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"gemma3", "gemma3_text"},
       {"gemma4", "gemma4_text"},
       {"llama4", "llama4_text"},
       {"mistral3", "mistral"},
       {"qwen2_5_vl", "qwen2_5_vl_text"},
       {"qwen3_5", "qwen3_5_text"},
       {"qwen3_5_moe", "qwen3_5_moe_text"},
       {"qwen3_vl", "qwen3_vl_text"}});
  for (const auto& [name, text_family] : kWrappers) {
    if (name == wrapper) return text_family;
  }
  return std::nullopt;
}

bool is_wrapper(const JsonField& document) {
  return document.find("text_config") || usual_text_family(document["model_type"].text());
}

// Older wrappers have no "text_config", and hold its keys themselves.
JsonField text_model_of(const JsonField& document) {
  return document.find("text_config").value_or(document);
}

const ConfigFamily& text_family_of(const JsonField& document) {
  const auto inner = document.find("text_config");
  const auto inner_type = inner ? inner->find("model_type") : std::nullopt;
  const std::string model_type = document["model_type"].text();
  if (inner_type && inner_type->text() != model_type) {
    return family_named(inner_type->text(), "text_config.model_type");
  }
  return family_named(usual_text_family(model_type).value_or(model_type), "model_type");
}

std::int64_t size_of_tokens(const std::string& name, DimensionBindings& dimensions) {
  const std::int64_t size = dimensions.size_of(name, "the input");
  if (size == 0) throw InputError(fmt::format("--dim {} must be 1 or more", name));
  return size;
}

// There are new methods all the time, and the unquantised model is still a bound from above. So
// what is not understood is no error.
void apply_quantization_config(const JsonField& document, Graph& graph) {
  std::optional<JsonField> object = document.find("quantization_config");
  if (!object) object = text_model_of(document).find("quantization_config");
  if (!object) return;
  try {
    mark_quantised_weights(read_quantization_config(*object), graph);
  } catch (const InputError& error) {
    graph.add_warning(fmt::format(
        "quantization_config is not used, so the model is planned unquantised: {}", error.what()));
  }
}

}  // namespace

TransformerConfig read_transformer_config(const JsonField& document) {
  const ConfigFamily& family = text_family_of(document);
  const JsonField text = text_model_of(document);
  const std::string path = document.find("text_config") ? "text_config" : "";
  TransformerConfig config = family.read(ConfigFields(text, family.defaults, path));
  config.family = document["model_type"].text();
  config.json = boost::json::serialize(document.value());
  // These keys may stand in a wrapper or in its text model, which has the last word.
  for (const JsonField& object : {document, text}) {
    if (const auto ties = object.find("tie_word_embeddings")) config.ties_embeddings = ties->flag();
    for (const std::string_view key : {"torch_dtype", "dtype"}) {
      const auto field = object.find(key);
      if (!field) continue;
      config.type = element_type_named(field->text());
      if (!config.type.is_float) field->reject("a floating-point type");
    }
  }
  return config;
}

Graph graph_of_config(const JsonField& document, DimensionBindings& dimensions,
                      const SizeCheck& expect_room) {
  const TransformerConfig config = read_transformer_config(document);
  const std::int64_t batch = size_of_tokens("batch", dimensions);
  const std::int64_t sequence = size_of_tokens("sequence", dimensions);
  constexpr std::size_t kSampledLayers = 1000;
  if (config.layers.size() > kSampledLayers) {
    TransformerConfig sample = config;
    sample.layers.resize(kSampledLayers);
    expect_room(build_transformer(sample, batch, sequence).operators().size() *
                config.layers.size() / kSampledLayers);
  }
  Graph graph = build_transformer(config, batch, sequence);
  if (is_wrapper(document)) {
    graph.add_warning(fmt::format(
        "only the text model of '{}' is planned, without its towers for images or sound",
        document["model_type"].text()));
  }
  apply_quantization_config(document, graph);
  return graph;
}

}  // namespace shardwright
