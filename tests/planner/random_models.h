#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "cli/solving.h"
#include "search/random.h"

namespace shardwright {

// A small language model with two equal layers of random blocks, large enough to be worth
// splitting.
class RandomModel {
 public:
  // `prefix` starts every name, and changes nothing else.
  explicit RandomModel(Random random, std::string prefix = "") : prefix_(std::move(prefix)) {
    batch_ = std::int64_t{4} << random.below(3);
    sequence_ = std::int64_t{64} << random.below(4);
    width_ = std::int64_t{1024} << random.below(3);
    net_.input(prefix_ + "ids", {batch_, sequence_}, "int64");
    x_ = add("Gather", {weight({8000, width_}), prefix_ + "ids"});
    const std::uint64_t block = random.below(kBlockCount);
    for (const char* layer : {"layers.0.", "layers.1."}) {
      scope_ = layer;
      add_block(block);
    }
    scope_.clear();
    add_block(random.below(kBlockCount));
  }

  const Net& net() const { return net_; }

 private:
  static constexpr std::uint64_t kBlockCount = 6;

  std::string next_name() { return fmt::format("{}{}t{}", prefix_, scope_, count_++); }

  std::string weight(const Shape& shape) {
    std::string name = next_name();
    net_.weight(name, shape, "bfloat16");
    return name;
  }

  std::string add(const std::string& type, const std::vector<std::string>& inputs,
                  const std::string& more = "") {
    std::string name = next_name();
    net_.op(name, type, inputs, more);
    return name;
  }

  std::string linear(const std::string& x, std::int64_t from, std::int64_t to) {
    return add("MatMul", {x, weight({from, to})});
  }

  void add_block(std::uint64_t block) {
    if (block == 0) {  // An MLP with a residual connection.
      const std::string hidden = add("Relu", {linear(x_, width_, 4 * width_)});
      x_ = add("Add", {x_, linear(hidden, 4 * width_, width_)});
    } else if (block == 1) {  // A chain that is fused, and two weights of one shape.
      const std::string normed = add("LayerNormalization", {x_, weight({width_})});
      x_ = linear(linear(add("Gelu", {normed}), width_, width_), width_, width_);
    } else if (block == 2) {  // A product on merged tokens.
      const std::string flat =
          add("Reshape", {x_}, fmt::format(R"("shape": [{}, {}])", batch_ * sequence_, width_));
      x_ = add("Reshape", {linear(flat, width_, width_)},
               fmt::format(R"("shape": [{}, {}, {}])", batch_, sequence_, width_));
    } else if (block == 3) {  // An operator that needs the whole sequence.
      x_ = linear(add("Softmax", {x_}, R"("attrs": {"axis": 1})"), width_, width_);
    } else if (block == 4) {  // Two branches, whose order is open.
      const std::string gate = add("Sigmoid", {linear(x_, width_, width_)});
      x_ = add("Mul", {gate, linear(x_, width_, width_)});
    } else {  // A transpose, and a product over the sequence.
      const std::string turn = R"("attrs": {"perm": [0, 2, 1]})";
      x_ = add("Tanh", {add("Transpose",
                            {linear(add("Transpose", {x_}, turn), sequence_, sequence_)}, turn)});
    }
  }

  std::string prefix_;
  std::string scope_;
  int count_ = 0;
  std::int64_t batch_ = 0;
  std::int64_t sequence_ = 0;
  std::int64_t width_ = 0;
  Net net_;
  std::string x_;
};

}  // namespace shardwright
