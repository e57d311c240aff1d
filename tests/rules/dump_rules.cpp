// Reads the ONNX models that standard input names, one on each line as "PATH [DIMENSION SIZE]...",
// and answers each with a line of JSON: its operators with their rules, or the error.
// With any argument, it lists the types of operator that have a rule instead.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iomanip>
#include <iostream>
#include <sstream>

#include "io/input.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

std::string quoted_text(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    const bool is_plain =
        letter != '"' && letter != '\\' && static_cast<unsigned char>(letter) >= ' ';
    result += is_plain ? std::string(1, letter) : fmt::format("\\u{:04x}", letter);
  }
  return result + '"';
}

std::string list_of(const auto& items, const auto& describe) {
  std::vector<std::string> texts;
  for (const auto& item : items) texts.push_back(describe(item));
  return fmt::format("[{}]", fmt::join(texts, ","));
}

std::string describe_operands(const std::vector<Rule::Operand>& operands) {
  return list_of(operands, [](const Rule::Operand& operand) {
    return list_of(operand, [](const Rule::Dimension& dimension) {
      return fmt::format("[{}]", fmt::join(dimension, ","));
    });
  });
}

std::string describe_values(const Tensor& tensor) {
  if (tensor.values) return to_string(*tensor.values);
  if (!tensor.reals) return "null";
  return list_of(*tensor.reals, [](double real) { return fmt::format("\"{}\"", real); });
}

std::string describe_tensor(const NamedTensor& tensor) {
  return fmt::format(R"({{"name":{},"shape":{},"type":{},"values":{},"causal":{},"parameter":{}}})",
                     quoted_text(tensor.name), to_string(tensor.shape), tensor.type.onnx_code,
                     describe_values(tensor), tensor.is_causal_mask,
                     tensor.kind == TensorKind::parameter);
}

std::string describe_operator(const Graph& graph, const Operator& op) {
  const Rule& rule = graph.rule_of(op);
  const auto name_of = [&](TensorId id) { return quoted_text(graph.name_of(id)); };
  const auto describe_product = [](const Rule::Product& product) {
    return fmt::format("[{},[{}]]", product.share, fmt::join(product.loops, ","));
  };
  const auto describe_factor = [](const Rule::Factor& factor) {
    return fmt::format("[{},{}]", factor.size, factor.is_splittable);
  };
  return fmt::format(R"({{"name":{},"type":{},"inputs":{},"outputs":{},"factors":{},)"
                     R"("input_factors":{},"output_factors":{},"combines":{},)"
                     R"("is_contraction":{},"products":{}}})",
                     quoted_text(graph.name_of(op)), quoted_text(op.type_name),
                     list_of(op.inputs, name_of), list_of(op.outputs, name_of),
                     list_of(rule.factors, describe_factor), describe_operands(rule.inputs),
                     describe_operands(rule.outputs), op.type->combines_results,
                     op.type->work == Work::contraction, list_of(rule.products, describe_product));
}

std::string describe_model(const std::string& request) {
  std::istringstream words(request);
  std::string path;
  words >> std::quoted(path);
  std::map<std::string, std::int64_t> sizes;
  for (std::string name; words >> name;) words >> sizes[name];
  try {
    InputFile file(path);
    const Graph graph = std::get<Graph>(read_input(file, sizes));
    std::vector<NamedTensor> tensors;
    for (TensorId id = 0; id < graph.tensor_count(); ++id)
      tensors.push_back(graph.named_tensor(id));
    return fmt::format(R"({{"tensors":{},"operators":{},"outputs":[{}],"warnings":{}}})",
                       list_of(tensors, describe_tensor),
                       list_of(graph.operators(),
                               [&](const Operator& op) { return describe_operator(graph, op); }),
                       fmt::join(graph.outputs(), ","), list_of(graph.warnings(), quoted_text));
  } catch (const InputError& error) {
    return fmt::format(R"({{"error":{}}})", quoted_text(error.what()));
  }
}

}  // namespace
}  // namespace shardwright

int main(int argument_count, char** /*arguments*/) {
  using namespace shardwright;
  if (argument_count > 1) {
    for (const std::string_view name : operator_type_names()) std::cout << name << '\n';
    return 0;
  }
  for (std::string line; std::getline(std::cin, line);)
    std::cout << describe_model(line) << std::endl;
}
