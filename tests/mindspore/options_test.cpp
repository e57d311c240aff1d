#include "cli/solving.h"

namespace shardwright {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Value = MindSporeOptions::Value;

TEST(Options, HaveMindSporesDefaults) {
  const std::string fusion = "costmodel_allreduce_fusion_";
  const std::map<std::string, Value> defaults{{"device_memory_capacity", 17179869184.0},
                                              {"costmodel_alpha", 1.0},
                                              {"costmodel_beta", 400.0},
                                              {"costmodel_gamma", 0.001},
                                              {"costmodel_communi_threshold", 2048.0},
                                              {"costmodel_communi_const", 3072.0},
                                              {"costmodel_communi_bias", 1024.0},
                                              {"run_phase", 0},
                                              {"multi_subgraphs", false},
                                              {"dp_algo_single_loop", true},
                                              {fusion + "algorithm", 0},
                                              {fusion + "times", 0},
                                              {fusion + "tail_percent", 0.1},
                                              {fusion + "tail_time", 0.1},
                                              {fusion + "allreduce_inherent_time", 0.1},
                                              {fusion + "allreduce_bandwidth", 0.1},
                                              {fusion + "computation_time_parameter", 0.1},
                                              {"fully_use_devices", true},
                                              {"elementwise_op_strategy_follow", false},
                                              {"tensor_slice_align_enable", false},
                                              {"tensor_slice_align_size", 16},
                                              {"enable_algo_approxi", false},
                                              {"algo_approxi_epsilon", 0.1},
                                              {"costmodel_simplify_cal", true},
                                              {"triangle_star_strategy_overwrite", true}};
  const MindSporeOptions options;
  const std::string manual = bytes_of(kRepository / "docs/mindspore.md");
  for (const auto& [name, value] : defaults) {
    EXPECT_EQ(options.get(name), value) << name;
    EXPECT_NE(manual.find(name), std::string::npos) << name;
  }
  EXPECT_EQ(options.get("fully_use_devices", CostModel::time), Value(false));
  EXPECT_EQ(options.get("dp_algo_single_loop", CostModel::time), Value(false));
}

TEST(Options, AreSetAndReset) {
  MindSporeOptions options;
  options.set("costmodel_beta", 50);
  options.set_text("fully_use_devices", "False");
  EXPECT_EQ(options.get("costmodel_beta"), Value(50.0));
  options.reset("costmodel_beta");
  EXPECT_EQ(options.get("costmodel_beta"), Value(400.0));
  EXPECT_EQ(options.get("fully_use_devices"), Value(false));
  options.reset();
  EXPECT_EQ(options.get("fully_use_devices"), Value(true));
}

TEST(Options, OfferTheNearestNameOrTheRange) {
  MindSporeOptions options;
  for (const auto& one :
       std::vector<std::array<const char*, 3>>{{"costmodel_alpah", "1", "mean costmodel_alpha?"},
                                               {"beta", "1", "mean costmodel_beta?"},
                                               {"Fully-Use-Device", "1", "mean fully_use_devices?"},
                                               {"costmodel_alpha", "0", "> 0"},
                                               {"costmodel_alpha", "inf", "> 0"},
                                               {"costmodel_beta", "true", "> 0"},
                                               {"costmodel_gamma", "1.5", "[0, 1]"},
                                               {"costmodel_gamma", "nan", "[0, 1]"},
                                               {"costmodel_communi_bias", "-1", ">= 0"},
                                               {"run_phase", "2", "0 (training) or 1 (inference)"},
                                               {"tensor_slice_align_size", "1025", "[1, 1024]"},
                                               {"tensor_slice_align_size", "1.5", "whole number"},
                                               {"algo_approxi_epsilon", "0", "(0, 1]"},
                                               {"multi_subgraphs", "maybe", "true or false"}}) {
    EXPECT_THAT(error_of([&] { options.set_text(one[0], one[1]); }), HasSubstr(one[2]));
  }
  EXPECT_TRUE(options.given().empty());
  EXPECT_THAT(error_of([&] { options.get("gama"); }), HasSubstr("costmodel_gamma"));
}

class OptionFiles : public FileTest {
 protected:
  MindSporeOptions loaded(std::string_view text) const {
    MindSporeOptions options;
    options.load(write("options", text));
    return options;
  }
  static std::string listing(const std::string& arguments) {
    return std::get<PrintText>(command_from("options " + arguments)).text;
  }
};

TEST_F(OptionFiles, AreJsonOrLines) {
  const MindSporeOptions::Values expected{{"costmodel_beta", 50.0}, {"fully_use_devices", false}};
  for (const char* text :
       {R"({"costmodel_beta": 50.0, "fully_use_devices": false})",
        "\xEF\xBB\xBF# GPU\r\ncostmodel_beta = 5e1 # not 400\r\n\r\nfully_use_devices: False"}) {
    EXPECT_EQ(loaded(text).given(), expected);
  }
  for (const char* name : {"options-1.json", "options-1.txt"}) {
    EXPECT_EQ(loaded(bytes_of(kRepository / "tests/data" / name)).given(), expected);
  }
}

TEST_F(OptionFiles, SayWhereTheyAreWrong) {
  for (const auto& one :
       {std::pair{"run_phase=0\n\ncostmodel_beta=-1", "line 3: costmodel_beta must"},
        {"run_phase=0\nrun_phase=1", "line 2: run_phase is given twice"},
        {"run_phase 0", "line 1: expected NAME=VALUE"},
        {R"({"costmodel_beta": [1]})", "costmodel_beta must"},
        {"{\n\"run_phase\" 0}", "line 2"},
        {"[]", "object"}}) {
    EXPECT_THAT(error_of([&] { loaded(one.first); }),
                AllOf(HasSubstr(path("options").string()), HasSubstr(one.second)));
  }
}

TEST_F(OptionFiles, AreWhatTheListingPrintsAndYieldToTheCommandLine) {
  const std::string text = listing("--set costmodel_gamma=0.3 --epsilon 0.25 --memory 1KiB");
  EXPECT_THAT(text, AllOf(HasSubstr("\ncostmodel_gamma = 0.3\n"),
                          HasSubstr("\nenable_algo_approxi = true\n"),
                          HasSubstr("\ndevice_memory_capacity = 1024\n")));
  const std::string file = "--config " + write("listed", text).string();
  EXPECT_EQ(listing(file), text);
  EXPECT_THAT(listing(file + " --set costmodel_gamma=1 --memory 2KiB"),
              AllOf(HasSubstr("\ncostmodel_gamma = 1\n"), HasSubstr("capacity = 2048\n")));
}

TEST_F(OptionFiles, MustNotContradictTheirOtherNames) {
  for (const char* arguments :
       {"--memory 5 --set device_memory_capacity=6", "--phase training --set run_phase=1",
        "--epsilon 0.5 --set enable_algo_approxi=false",
        "--epsilon 0.5 --set algo_approxi_epsilon=0.2",
        "--tie-layers --set dp_algo_single_loop=false"}) {
    EXPECT_THAT(error_of([&] { listing(arguments); }), HasSubstr("contradicts")) << arguments;
  }
}

}  // namespace
}  // namespace shardwright
