#include <fmt/format.h>

#include "model/analysis/repetition.h"
#include "model/analysis/views.h"
#include "model/import/named_graph.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class GraphTest : public testing::Test {
 protected:
  TensorId input(Shape shape) {
    return graph.add_tensor({"x", std::move(shape), kFloat32, TensorKind::input});
  }
  TensorId integers(const Integers& values) {
    return graph.add_tensor({"c", {{std::ssize(values)}, kInt64, TensorKind::constant, values}});
  }
  TensorId apply(const std::string& type, std::vector<TensorId> inputs,
                 const Attributes& attributes = {}) {
    return graph.add_operator("op", type, std::move(inputs), {"y"}, attributes).outputs.front();
  }
  Shape shape_of(const std::string& type, const std::vector<Shape>& shapes,
                 const Attributes& attributes = {}) {
    std::vector<TensorId> inputs;
    inputs.reserve(shapes.size());
    for (const Shape& shape : shapes) inputs.push_back(input(shape));
    const TensorId result = apply(type, inputs, attributes);
    return graph.tensor(result).shape;
  }
  Integers values_of(TensorId id) const { return graph.tensor(id).values.value(); }

  Graph graph;
};

// It reads tensor 0 beside its input. `suffix` ends its weight's name.
LayerExtent add_layer(Graph& graph, int number, TensorId x, const std::string& suffix = "") {
  LayerExtent layer{.input = x, .first_tensor = static_cast<TensorId>(graph.tensor_count())};
  layer.first_operator = graph.operators().size();
  const std::string name = fmt::format("h.{}", number);
  const TensorId weight =
      graph.add_tensor({name + ".w" + suffix, {4, 4}, kFloat32, TensorKind::parameter});
  const TensorId y =
      graph.add_operator(name + ".up", "MatMul", {x, weight}, {name + ".y"}, {}).outputs[0];
  graph.add_operator(name + ".sum", "Add", {y, 0}, {name + ".sum"}, {});
  layer.end_tensor = graph.tensor_count();
  layer.end_operator = graph.operators().size();
  return layer;
}

TEST_F(GraphTest, ARepeatedLayerEqualsOneThatIsBuiltAgain) {
  input({2, 4});
  const LayerExtent layer = add_layer(graph, 9, input({2, 4}));
  ASSERT_TRUE(graph.can_repeat(layer, "h."));
  Graph built = graph;
  for (const int number : {10, 11}) {
    graph.repeat(layer, number, graph.tensor_count() - 1);
    add_layer(built, number, built.tensor_count() - 1);
  }
  EXPECT_EQ(listing_of(graph), listing_of(built));
  EXPECT_FALSE(graph.can_repeat(add_layer(graph, 12, 1, "13"), "h."));
}

TEST_F(GraphTest, InfersShapesAsOnnxDefinesThem) {
  struct Case {
    std::string type;
    std::vector<Shape> inputs;
    Attributes attributes;
    Shape expected;
  };
  const std::vector<Case> cases{
      {"Add", {{5, 1, 3}, {4, 1}}, {}, {5, 4, 3}},
      {"MatMul", {{7, 1, 2, 3}, {5, 3, 4}}, {}, {7, 5, 2, 4}},
      {"MatMul", {{3}, {5, 3, 4}}, {}, {5, 4}},
      {"MatMul", {{2, 3}, {3}}, {}, {2}},
      {"Gemm", {{3, 2}, {4, 3}, {4}}, {{"transA", {1}}, {"transB", {1}}}, {2, 4}},
      {"Attention", {{2, 8, 5, 16}, {2, 4, 7, 16}, {2, 4, 7, 32}}, {}, {2, 8, 5, 32}},
      {"ReduceMean", {{2, 3, 4}}, {{"axes", {-1}}}, {2, 3, 1}},
      {"ReduceSum", {{2, 3, 4}}, {{"keepdims", {0}}}, {}},
      {"ReduceSum", {{2, 3, 4}}, {{"axis", {1}}}, {2, 4}},
      {"Reshape", {{2, 3, 4}}, {{"shape", {0, -1}}}, {2, 12}},
      {"Flatten", {{2, 3, 4}}, {{"axis", {2}}}, {6, 4}},
      {"Squeeze", {{1, 3, 1}}, {}, {3}},
      {"Unsqueeze", {{3, 4}}, {{"axes", {0, -1}}}, {1, 3, 4, 1}},
      {"Transpose", {{2, 3, 4}}, {}, {4, 3, 2}},
      {"Expand", {{3, 1}}, {{"shape", {2, 1, 6}}}, {2, 3, 6}},
      {"Concat", {{2, 3}, {2, 5}}, {{"axis", {-1}}}, {2, 8}},
      {"Slice", {{10, 4}}, {{"starts", {-3}}, {"ends", {INT64_MAX}}}, {3, 4}},
      {"Slice", {{10}}, {{"starts", {-1}}, {"ends", {INT64_MIN}}, {"steps", {-3}}}, {4}},
      {"Gather", {{5, 6, 7}, {2, 3}}, {{"axis", {1}}}, {5, 2, 3, 7}},
      {"Conv",
       {{2, 3, 224, 224}, {64, 3, 7, 7}},
       {{"strides", {2, 2}}, {"pads", {3, 3, 3, 3}}},
       {2, 64, 112, 112}},
      {"Conv", {{1, 6, 10}, {4, 3, 3}}, {{"group", {2}}, {"dilations", {2}}}, {1, 4, 6}},
      {"Conv2D",
       {{1, 3, 9, 9}, {4, 3, 3, 3}},
       {{"stride", {2}}, {"pad_mode", {kSamePadding}}},
       {1, 4, 5, 5}},
      {"MaxPool", {{1, 3, 8, 8}}, {{"kernel_shape", {3, 3}}, {"strides", {2, 2}}}, {1, 3, 3, 3}},
      {"MaxPool",
       {{1, 3, 8, 8}},
       {{"kernel_shape", {3, 3}}, {"strides", {2, 2}}, {"ceil_mode", {1}}},
       {1, 3, 4, 4}},
      {"ArgMaxWithValue", {{2, 3, 4}}, {{"axis", {1}}}, {2, 4}},
      {"RepeatElements", {{2, 3}}, {{"axis", {1}}, {"rep", {4}}}, {2, 12}},
      {"GatherND", {{2, 3, 4}, {2, 5, 1}}, {{"batch_dims", {1}}}, {2, 5, 4}},
  };
  for (const Case& one : cases) {
    EXPECT_EQ(shape_of(one.type, one.inputs, one.attributes), one.expected) << one.type;
  }
}

TEST_F(GraphTest, FindsLayersByNameScopeWeightOrNeighbour) {
  const TensorId x = input({4});
  const TensorId weight = graph.add_tensor({"h.7.w", {4}, kFloat32, TensorKind::parameter});
  graph.add_operator("Default/blocks-CellList/3-Block/ReLU-op1", "Relu", {x}, {"a"});
  graph.add_operator("node_12", "Relu", {x}, {"b"}, {}, {"h.5.mlp", {}});
  const TensorId product = graph.add_operator("mul_2", "Mul", {x, weight}, {"c"}).outputs[0];
  graph.add_operator("relu_9", "Relu", {product}, {"d"});
  graph.add_operator("fc1", "Relu", {x}, {"e"});
  const Layers layers(graph);
  std::vector<std::optional<Layer>> found;
  for (const Operator& op : graph.operators()) found.push_back(layers[op.id]);
  EXPECT_THAT(found, testing::ElementsAre(Layer{0, 3}, Layer{1, 5}, Layer{1, 7}, Layer{1, 7},
                                          std::nullopt));
}

TEST_F(GraphTest, NamesTheOperatorAndTheCause) {
  EXPECT_THAT(error_of([&] {
                shape_of("MatMul", {{2, 3}, {4, 5}});
              }),
              AllOf(HasSubstr("operator 'op' (MatMul of 'x' [2, 3], 'x' [4, 5])"),
                    HasSubstr("has size 4, but must be 3")));
  EXPECT_THAT(error_of([&] { shape_of("Add", {{2, 3}, {4}}); }), HasSubstr("cannot be broadcast"));
  EXPECT_THAT(error_of([&] {
                shape_of("Reshape", {{6}}, {{"shape", {4, -1}}});
              }),
              HasSubstr("differ in their number of elements"));
  EXPECT_THAT(error_of([&] {
                shape_of("Softmax", {{6}}, {{"axis", {1}}});
              }),
              HasSubstr("out of range"));
  EXPECT_THAT(error_of([&] {
                shape_of("Reshape", {{6}, {2}});
              }),
              HasSubstr("depends on the values"));
  EXPECT_THAT(error_of([&] { shape_of("Relu", {}); }), HasSubstr("input 0 is missing"));
  EXPECT_THAT(error_of([&] { shape_of("Wiggle", {{6}}); }), HasSubstr("no rule"));
}

TEST_F(GraphTest, RefusesTheWrongNumberOfInputs) {
  EXPECT_THAT(error_of([&] { shape_of("Add", {{2}}); }), HasSubstr("input 1 is missing"));
  EXPECT_THAT(error_of([&] { shape_of("Relu", {{2}, {2}}); }), HasSubstr("at most 1 inputs"));
}

TEST_F(GraphTest, AMaskTimesRealNumbersIsRealNumbers) {
  const TensorId mask = graph.add_tensor({"mask", {4}, kBool, TensorKind::input});
  const TensorId product = apply("Mul", {mask, input({4})});
  EXPECT_EQ(graph.tensor(product).type, kFloat32);
}

TEST_F(GraphTest, OnlyAnEinsumOfTwoIsAContraction) {
  const auto work_of = [&](const std::string& equation, const std::vector<Shape>& shapes) {
    Attributes attributes;
    attributes.set_text("equation", equation);
    shape_of("Einsum", shapes, attributes);
    return graph.operators().back().type->work;
  };
  EXPECT_EQ(work_of("ab->b", {{2, 3}}), Work::streaming);
  EXPECT_EQ(work_of("ab,bc", {{2, 3}, {3, 4}}), Work::contraction);
  EXPECT_EQ(work_of("ab,bc,c", {{2, 3}, {3, 4}, {4}}), Work::compound);
}

TEST_F(GraphTest, ATransposedConvolutionMultipliesEachInputByEachWeight) {
  shape_of("ConvTranspose", {{5, 3, 10}, {3, 7, 4}}, {{"strides", {2}}, {"pads", {1, 1}}});
  const Rule& rule = graph.rule_of(graph.operators().back());
  std::set<FactorId> loops;
  for (const Rule::Operand& operand : {rule.inputs[1], rule.outputs[0]}) {
    for (const Rule::Dimension& dimension : operand)
      loops.insert(dimension.begin(), dimension.end());
  }
  EXPECT_EQ(rule.size_of({loops.begin(), loops.end()}), 5 * 10 * 3 * 7 * 4);
}

TEST_F(GraphTest, ACastLikeDoesNotReadTheTensorWhoseTypeItTakes) {
  const TensorId x = input({4});
  const TensorId result = apply("CastLike", {x, integers({1, 2})});
  EXPECT_EQ(graph.tensor(result).type, kInt64);
  EXPECT_THAT(graph.operators().back().inputs.to_vector(), testing::ElementsAre(x));
}

TEST_F(GraphTest, AnEmptyDimensionHasNoParts) {
  const TensorId empty = input({0, 4});
  graph.add_operator("split", "Split", {empty}, {"a", "b"});
  EXPECT_EQ(Views(graph).of(empty), Shape({0, 4}));
}

TEST_F(GraphTest, FollowsTheIntegersThatShapesAreMadeOf) {
  const TensorId x = input({8, 6, 10});
  const TensorId sizes = apply("Shape", {x});
  const TensorId rows = apply("Mul", {apply("Gather", {sizes, integers({0})}),
                                      apply("Slice", {sizes, integers({1}), integers({2})})});
  const TensorId halves = apply("Div", {apply("Gather", {sizes, integers({-1})}), integers({2})});
  const TensorId target = apply("Concat", {rows, halves, integers({-1})});
  const TensorId result = apply("Reshape", {x, target});
  EXPECT_EQ(graph.tensor(result).shape, Shape({48, 5, 2}));
  const TensorId is_open = apply("Equal", {target, integers({-1})});
  EXPECT_EQ(values_of(apply("Where", {is_open, integers({1}), target})), Integers({48, 5, 1}));
  EXPECT_EQ(values_of(apply("Range", {integers({9}), integers({2}), integers({-3})})),
            Integers({9, 6, 3}));
}

TEST(ReshapeRule, SharesWhatIsContiguousInBothShapes) {
  const Rule rule = reshape_rule({6, 4, 5}, {4, 6, 5});
  Shape splittable;
  for (const Rule::Factor& factor : rule.factors) {
    if (factor.is_splittable) splittable.push_back(factor.size);
  }
  EXPECT_EQ(splittable, Shape({2, 5}));
  EXPECT_EQ(rule.shape_of(rule.inputs[0]), Shape({6, 4, 5}));
  EXPECT_EQ(rule.shape_of(rule.outputs[0]), Shape({4, 6, 5}));
}

TEST_F(GraphTest, ViewsKeepApartWhatIsMergedAndSplitAgain) {
  const TensorId weight = input({16, 48});
  const TensorId merged = apply("Reshape", {input({4, 10, 16})}, {{"shape", {40, 16}}});
  const TensorId product = apply("MatMul", {merged, weight});
  const TensorId unmerged = apply("Reshape", {product}, {{"shape", {4, 10, 48}}});
  const TensorId query =
      graph.add_operator("split", "Split", {unmerged}, {"q", "k", "v"}, {{"axis", {2}}}).outputs[0];
  apply("Reshape", {query}, {{"shape", {4, 10, 2, 8}}});

  const Views views(graph);
  EXPECT_EQ(views.of(product), Shape({4, 10, 3, 16}));
  EXPECT_EQ(views.of(weight), Shape({16, 3, 16}));
  EXPECT_EQ(views.of(query), Shape({4, 10, 16}));
  for (OperatorId id = 0; id < graph.operators().size(); ++id) {
    const Operator& op = graph.operators()[id];
    const Rule& rule = views.rule_of(id);
    EXPECT_EQ(rule.shape_of(rule.inputs[0]), views.of(op.inputs[0]));
    EXPECT_EQ(rule.shape_of(rule.outputs[0]), views.of(op.outputs[0]));
  }
}

NamedGraph relus(const std::vector<std::pair<std::string, std::string>>& names_and_inputs) {
  NamedGraph named;
  named.sources.push_back({"x", {4}, kFloat32, TensorKind::input});
  for (const auto& [name, input] : names_and_inputs) {
    named.nodes.push_back({name, "Relu", {input}, {name}, {}});
  }
  return named;
}

TEST(Link, OrdersOperatorsAndFindsTheOutputs) {
  const Graph graph = link(relus({{"c", "b"}, {"a", "x"}, {"b", "a"}}));
  EXPECT_EQ(graph.name_of(graph.operators().front()), "a");
  EXPECT_THAT(graph.outputs(), testing::ElementsAre(graph.operators().back().outputs[0]));
  EXPECT_EQ(graph.name_of(graph.operators().back()), "c");
}

TEST(Link, NamesCyclesAndUnknownOrRepeatedNames) {
  EXPECT_THAT(error_of([] {
                link(relus({{"z", "a"}, {"a", "b"}, {"b", "a"}}));
              }),
              HasSubstr("cycle: 'a' reads 'b' reads 'a'"));
  EXPECT_THAT(error_of([] { link(relus({{"a", "y"}})); }), HasSubstr("'y', which nothing defines"));
  EXPECT_THAT(error_of([] {
                link(relus({{"b", "a"}, {"a", "x"}, {"a", "x"}}));
              }),
              HasSubstr("two tensors are named 'a'"));
  EXPECT_THAT(error_of([] { link(relus({{"x", "x"}})); }), HasSubstr("two tensors are named 'x'"));
}

}  // namespace
}  // namespace shardwright
