#include "io/huggingface/config_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/json/serialize.hpp>
#include "io/huggingface/config_families.h"

namespace shardwright {
namespace {

const ConfigFamily& family_named(std::string_view model_type) {
  std::vector<std::string_view> known;
  for (const ConfigFamily& family : config_families()) {
    if (family.model_type == model_type) return family;
    known.push_back(family.model_type);
  }
  // A plan without the vision tower would look like one for the whole model.
  if (model_type == "gemma3") {
    throw InputError(
        "model_type 'gemma3' has a vision tower, which is not supported; to plan its text model "
        "alone, give its text_config as a file (jq .text_config config.json > text.json), or "
        "export the whole model to ONNX and give that");
  }
  throw InputError(fmt::format(
      "model_type '{}' is not supported, only {} are; export the model to ONNX and give that",
      model_type, fmt::join(known, ", ")));
}

}  // namespace

TransformerConfig read_transformer_config(const JsonField& document) {
  const std::string model_type = document["model_type"].text();
  const ConfigFamily& family = family_named(model_type);
  TransformerConfig config = family.read(ConfigFields(document, family.defaults));
  config.family = model_type;
  config.json = boost::json::serialize(document.value());
  for (const std::string_view key : {"torch_dtype", "dtype"}) {
    const auto field = document.find(key);
    if (!field) continue;
    config.type = element_type_named(field->text());
    if (!config.type.is_float) field->reject("a floating-point type");
  }
  return config;
}

}  // namespace shardwright
