#include "io/huggingface/quantization_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "io/huggingface/config_fields.h"
#include "io/huggingface/module_patterns.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// The first rule that matches a module gives its format.
struct FormatRule {
  ModulePatterns modules;
  std::optional<WeightFormat> format;
};
using FormatRules = std::vector<FormatRule>;

constexpr const char* kAllModules = "*";
constexpr const char* kAllButHead = "re:(?!.*lm_head)";

constexpr WeightFormat floats(std::int64_t bits, std::int64_t block_inputs, double scale_bits) {
  return {bits, false, block_inputs, scale_bits};
}
constexpr WeightFormat kMxfp4 = floats(4, 32, 8);
constexpr WeightFormat kMxfp8 = floats(8, 32, 8);
constexpr WeightFormat kNvfp4 = floats(4, 16, 8);
constexpr WeightFormat kFp8ByRow = floats(8, 0, 32);
constexpr WeightFormat kFp8ByTensor{8, false, 0, 32, 0};
constexpr WeightFormat kInt8ByRow{8, true, 0, 16};

FormatRule rule_for(const char* entry, std::optional<WeightFormat> format) {
  return {ModulePatterns({entry}), format};
}

FormatRules in_layers(const WeightFormat& format) { return {rule_for(kAllButHead, format)}; }

[[noreturn]] void reject_word(const JsonField& field) {
  throw InputError(fmt::format("{} '{}' is not known", field.path(), field.text()));
}

std::int64_t read_bits(const ConfigFields& fields, std::string_view key) {
  if (fields.size(key) > 8) fields[key].reject("at most 8");
  return fields.size(key);
}

// A size of -1 or null is a whole row.
std::int64_t read_group_size(const ConfigFields& fields, std::string_view key = "group_size") {
  const std::optional<JsonField> size = fields.find(key);
  return !size || size->integer() == -1 ? 0 : fields.size(key);
}

void read_block(const JsonField& field, WeightFormat& format) {
  const std::vector<std::int64_t> sides = field.integers();
  const auto is_size = [](std::int64_t side) {
    return side > 0 && side <= ConfigFields::kLargestSize;
  };
  if (sides.size() != 2 || !std::ranges::all_of(sides, is_size)) field.reject("two sizes");
  format.block_outputs = sides[0];
  format.block_inputs = sides[1];
}

// Each group has a 16-bit scale, and its zero point is packed like the weights.
WeightFormat grouped_integers(std::int64_t bits, std::int64_t group_size, bool has_zero_point) {
  return {bits, true, group_size, static_cast<double>(16 + (has_zero_point ? bits : 0))};
}

FormatRules read_fp8(const ConfigFields& fields) {
  WeightFormat format = kFp8ByTensor;
  if (const auto block = fields.find("weight_block_size")) read_block(*block, format);
  const auto experts = fields.find("expert_dtype");
  if (!experts || experts->text() == "fp8") return in_layers(format);
  if (experts->text() != "fp4") reject_word(*experts);
  return {rule_for("experts", kMxfp4), rule_for(kAllButHead, format)};
}

// `own` holds the settings of some modules, where they differ from the model's.
std::optional<WeightFormat> changed_format(const WeightFormat& usual, const ConfigFields& own) {
  if (own.count("bits") >= 16) return std::nullopt;
  return grouped_integers(own.find("bits") ? read_bits(own, "bits") : usual.bits,
                          own.find("group_size") ? read_group_size(own) : usual.block_inputs, true);
}

// Its checkpoints hold zero points even if the quantisation is symmetric.
FormatRules read_gptq(const ConfigFields& fields) {
  const auto type = fields.find("data_type");
  if (type && !type->text().starts_with("int")) reject_word(*type);
  const WeightFormat format =
      grouped_integers(read_bits(fields, "bits"), read_group_size(fields), true);
  FormatRules rules;
  if (const auto dynamic = fields.find("dynamic")) {
    for (const auto& [key, changes] : dynamic->members()) {
      const bool is_skipped = key.starts_with("-:");
      const std::string pattern = "re:" + key.substr(is_skipped || key.starts_with("+:") ? 2 : 0);
      rules.push_back(
          {ModulePatterns({pattern}),
           is_skipped ? std::nullopt
                      : changed_format(format, {changes, "{}", fields.path_of("dynamic." + key)})});
    }
  }
  if (const auto extra = fields.find("extra_config")) {
    // Thousands of modules may have a few formats among them.
    std::map<std::optional<WeightFormat>, std::vector<std::string>> names;
    for (const auto& [name, changes] : extra->members()) {
      names[changed_format(format, {changes, "{}", fields.path_of("extra_config." + name)})]
          .push_back(name);
    }
    for (const auto& entry : names) rules.push_back({ModulePatterns(entry.second), entry.first});
  }
  std::vector<std::string> chosen{kAllButHead};
  if (const auto groups = fields.find("modules_in_block_to_quantize")) {
    chosen.clear();
    for (const JsonField& group : groups->elements()) {
      std::ranges::copy(group.texts(), std::back_inserter(chosen));
    }
  }
  if (fields.flag("lm_head")) chosen.emplace_back("lm_head");
  rules.push_back({ModulePatterns(chosen), format});
  return rules;
}

FormatRules read_awq(const ConfigFields& fields) {
  return in_layers(
      grouped_integers(read_bits(fields, fields.spelling("bits", "w_bit")),
                       read_group_size(fields, fields.spelling("group_size", "q_group_size")),
                       fields.flag("zero_point")));
}

// Its 4 bits are indices into a table. Double quantisation stores the scales in 8 bits, with a
// 32-bit scale for each 256 of them.
FormatRules read_bitsandbytes(const ConfigFields& fields) {
  if (fields.flag("load_in_4bit") || fields.flag("_load_in_4bit")) {
    return in_layers({4, true, 64, fields.flag("bnb_4bit_use_double_quant") ? 8 + 32.0 / 256 : 32});
  }
  if (!fields.flag("load_in_8bit") && !fields.flag("_load_in_8bit")) {
    throw InputError("neither load_in_4bit nor load_in_8bit is true");
  }
  return fields.flag("llm_int8_has_fp16_weight") ? FormatRules() : in_layers({8, true, 0, 32});
}

WeightFormat read_compressed_weights(const ConfigFields& weights) {
  WeightFormat format = grouped_integers(read_bits(weights, "num_bits"), read_group_size(weights),
                                         !weights.flag("symmetric"));
  format.is_integer = weights["type"].text() != "float";
  // Floats in groups are NVFP4 or one of the MX formats, whose scales are bytes.
  if (!format.is_integer && format.block_inputs > 0) format.scale_bits = 8;
  if (const auto block = weights.find("block_structure")) read_block(*block, format);
  const auto strategy = weights.find("strategy");
  if (strategy && strategy->text() == "tensor") format.block_outputs = 0;
  return format;
}

// A group that names modules goes before one for all of the class Linear.
FormatRules read_config_groups(const ConfigFields& fields) {
  FormatRules rules;
  std::optional<WeightFormat> of_others;
  for (const auto& member : fields["config_groups"].members()) {
    const ConfigFields group(member.second, R"({"targets": ["Linear"]})",
                             fields.path_of("config_groups." + member.first));
    if (!group.find("weights")) continue;
    const WeightFormat format = read_compressed_weights(
        group.group("weights", R"({"num_bits": 8, "type": "int", "symmetric": true})"));
    const std::vector<std::string> targets = group["targets"].texts();
    if (std::ranges::count(targets, "Linear") > 0) of_others = format;
    rules.push_back({ModulePatterns(targets), format});
  }
  rules.push_back(rule_for(kAllModules, of_others));
  return rules;
}

FormatRules read_modelopt(const ConfigFields& fields) {
  if (fields.find("config_groups")) return read_config_groups(fields);
  static const std::map<std::string_view, WeightFormat> formats{
      {"FP8", kFp8ByTensor},
      {"FP8_PB_WO", {8, false, 128, 32, 128}},
      {"FP8_PER_CHANNEL_PER_TOKEN", kFp8ByRow},
      {"INT8_SQ", {8, true, 0, 32}},
      {"MXFP4", kMxfp4},
      {"MXFP8", kMxfp8},
      {"NVFP4", kNvfp4},
      {"NVFP4_AWQ", kNvfp4},
      {"W4A16_AWQ", {4, true, 128, 32}},
      {"W4A8_AWQ", {4, true, 128, 32}}};
  const auto entry = formats.find(fields["quant_algo"].text());
  if (entry == formats.end()) reject_word(fields["quant_algo"]);
  WeightFormat format = entry->second;
  if (format.bits == 4 && fields.find("group_size")) format.block_inputs = read_group_size(fields);
  return in_layers(format);
}

// Below 8 bits, each group has a scale and a shift of 16 bits each.
FormatRules read_quanto(const ConfigFields& fields) {
  static const std::map<std::string_view, WeightFormat> formats{{"float8", floats(8, 0, 16)},
                                                                {"int2", {2, true, 128, 32}},
                                                                {"int4", {4, true, 128, 32}},
                                                                {"int8", kInt8ByRow}};
  const auto entry = formats.find(fields["weights"].text());
  if (entry == formats.end()) reject_word(fields["weights"]);
  return in_layers(entry->second);
}

FormatRules read_hqq(const ConfigFields& fields) {
  const ConfigFields weights =
      fields.group("quant_config", "{}").group("weight_quant_params", "{}");
  return in_layers({read_bits(weights, "nbits"), true, read_group_size(weights), 32});
}

struct Method {
  FormatRules (*read)(const ConfigFields&);
  std::string_view defaults = "{}";
};

// Early files of bitsandbytes do not name it.
const Method& method_of(const JsonField& object) {
  static const std::map<std::string, Method, std::less<>> methods{
      {"auto-round", {read_gptq, R"({"bits": 4, "group_size": 128})"}},
      {"awq", {read_awq, R"({"bits": 4, "group_size": 128, "zero_point": true})"}},
      {"bitsandbytes", {read_bitsandbytes}},
      {"compressed-tensors", {read_config_groups}},
      {"eetq", {[](const ConfigFields&) { return in_layers(kInt8ByRow); }}},
      {"fbgemm_fp8", {[](const ConfigFields&) { return in_layers(kFp8ByRow); }}},
      {"fp8", {read_fp8}},
      {"gptq", {read_gptq, R"({"group_size": 128})"}},
      {"hqq", {read_hqq}},
      {"modelopt", {read_modelopt}},
      {"mxfp4", {[](const ConfigFields&) { return FormatRules{rule_for("experts", kMxfp4)}; }}},
      {"mxfp8", {[](const ConfigFields&) { return in_layers(kMxfp8); }}},
      {"nvfp4", {[](const ConfigFields&) { return in_layers(kNvfp4); }}},
      {"quanto", {read_quanto, R"({"weights": "int8"})"}}};
  if (!object.find("quant_method")) {
    if (object.find("load_in_4bit") || object.find("load_in_8bit"))
      return methods.at("bitsandbytes");
    if (object.find("quant_algo")) return methods.at("modelopt");
    throw InputError("it names no quant_method");
  }
  const auto entry = methods.find(boost::to_lower_copy(object["quant_method"].text()));
  if (entry == methods.end()) reject_word(object["quant_method"]);
  return entry->second;
}

ModulePatterns read_skipped_modules(const ConfigFields& fields) {
  std::vector<std::string> entries;
  for (const char* key : {"modules_to_not_convert", "ignore", "ignored_layers", "exclude_modules",
                          "llm_int8_skip_modules", "skip_modules"}) {
    if (const auto list = fields.find(key)) {
      std::ranges::copy(list->texts(), std::back_inserter(entries));
    }
  }
  return ModulePatterns(entries);
}

// The paths that a weight's module may have in a checkpoint. There, each expert is a module of its
// own, and the first stands for all. Some mixtures have an older name, and a wrapper puts the text
// model in "language_model".
std::vector<std::string> paths_in_checkpoints(const std::string& weight_name) {
  const std::string module = weight_name.substr(0, weight_name.rfind('.'));
  std::vector<std::string> paths{module};
  if (module.ends_with(".experts")) {
    const bool is_down = weight_name.ends_with("down_proj");
    paths.push_back(module + (is_down ? ".0.down_proj" : ".0.up_proj"));
    paths.push_back(boost::replace_first_copy(module, ".mlp.", ".block_sparse_moe.") +
                    (is_down ? ".0.w2" : ".0.w3"));
  }
  for (const std::string& path : std::vector(paths)) {
    paths.push_back("language_model." + path);
    paths.push_back(boost::replace_first_copy(path, "model.", "model.language_model."));
  }
  return paths;
}

}  // namespace

WeightFormats read_quantization_config(const JsonField& object) {
  const Method& method = method_of(object);
  // ModelOpt's older files have their settings one level down.
  const JsonField settings = object.find("quantization").value_or(object);
  const ConfigFields fields(settings, method.defaults, settings.path());
  FormatRules rules = method.read(fields);
  rules.insert(rules.begin(), {read_skipped_modules(fields), std::nullopt});
  if (fields.flag("dequantize")) rules.clear();
  return [rules = std::move(rules)](const std::string& weight_name) -> std::optional<WeightFormat> {
    const std::vector<std::string> paths = paths_in_checkpoints(weight_name);
    for (const FormatRule& rule : rules) {
      const auto is_match = [&](const std::string& path) { return rule.modules.matches(path); };
      if (std::ranges::any_of(paths, is_match)) return rule.format;
    }
    return std::nullopt;
  };
}

}  // namespace shardwright
