#pragma once

#include "cli/solving.h"

namespace shardwright {

// Solves in this process, and checks the plan as it is or after an edit.
class SolvedPlanTest : public FileTest {
 protected:
  json::value solve(const std::filesystem::path& model, const std::string& options) {
    input = model;
    auto request = std::get<SolveRequest>(
        command_from(fmt::format("solve model.json --rounds 3 --threads 1 {}", options)));
    request.input = input;
    request.plan_path = path("plan.json");
    summary = Session().solve(request).summary;
    return json::parse(bytes_of(path("plan.json")));
  }

  // A decoder of two layers. `more` holds further fields of its config.
  std::filesystem::path decoder(const std::string& more = R"("model_type": "llama")") const {
    return write("config.json", fmt::format(R"({{{}, "hidden_size": 4096, "vocab_size": 1024,
        "intermediate_size": 14336, "num_attention_heads": 32, "num_key_value_heads": 8,
        "num_hidden_layers": 2}})",
                                            more));
  }

  // What `check` prints, or its error.
  std::string verdict_on(const json::value& plan) const {
    const std::filesystem::path edited = write("edited.json", json::serialize(plan));
    try {
      return Session().check(input, edited).summary;
    } catch (const InputError& error) {
      return std::string("error: ") + error.what();
    }
  }

  std::string verdict_with(json::value plan, std::string_view pointer,
                           const json::value& value) const {
    plan.at_pointer(pointer) = value;
    return verdict_on(plan);
  }

  const std::filesystem::path mlp = kRepository / "examples/mlp.graph.json";
  std::filesystem::path input;
  std::string summary;
};

}  // namespace shardwright
