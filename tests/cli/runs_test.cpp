#include "calibration/measurement.h"
#include "calibration/repricer.h"
#include "cli/predicting.h"
#include "io/runs/recipe_fields.h"
#include "io/settings/problem_options.h"
#include "io/settings/stack_file.h"
#include "plan/time/breakdown.h"
#include "planner/prediction/prediction.h"
#include "support/models.h"

namespace shardwright {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

class Runs : public PredictingTest {
 protected:
  static constexpr std::string_view kHeader =
      "model,gpu,gpus,sequence,global_batch,tp,pp,micro_batch,recompute";
  static constexpr std::array kLayouts{"1,1,1,none", "2,1,2,none", "4,1,4,full", "8,1,1,none",
                                       "1,2,1,full", "2,2,1,none", "4,2,2,none", "1,1,4,full"};

  Runs() { llama(2); }

  // `more` has further cells for each row, and first their headings.
  static std::string table(const std::vector<std::string>& more = {}) {
    std::string text = fmt::format("{}{}\n", kHeader, more.empty() ? "" : "," + more[0]);
    for (std::size_t i = 0; i < kLayouts.size(); ++i) {
      text += fmt::format("llama.json,h100,16,4096,64,{}{}\n", kLayouts[i],
                          more.empty() ? "" : "," + more[i + 1]);
    }
    return text;
  }

  Outcome try_table(const std::string& text, const std::string& options = "") const {
    write("runs.csv", text);
    return run(0, "predict --runs runs.csv -o out.csv " + options);
  }

  std::vector<std::string> seconds_of(const std::string& text,
                                      const std::string& options = "") const {
    const Outcome outcome = try_table(text, options);
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    return column_of("out.csv", "predicted_seconds");
  }

  // As if the runs had been measured under this stack.
  std::string table_measured_under(const std::string& stack) const {
    std::vector<std::string> more = seconds_of(table(), fmt::format("--stack '{}'", stack));
    more.insert(more.begin(), "step_seconds");
    return table(more);
  }

  json::value fit(const std::string& text, const std::string& options = "") const {
    write("measured.csv", text);
    const Outcome outcome = run(0, "fit measured.csv -o mine.json " + options);
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    return json::parse(bytes_of(path("mine.json")));
  }
};

TEST_F(Runs, ARowIsPricedAsItsRecipeIs) {
  const std::vector<std::string> seconds = seconds_of(table());
  const json::object one = predict(
      llama(2), "--dim batch=64,sequence=4096 --recipe tp=2,pp=2,dp=4,zero=1,sequence_parallel=1");
  EXPECT_NEAR(std::stod(seconds[5]), figure(one, "/cost"), 1e-8);
  EXPECT_EQ(std::stod(column_of("out.csv", "predicted_memory_bytes")[5]),
            figure(one, "/peak_memory"));
  EXPECT_THAT(column_of("out.csv", "predicted_fits"), Each("1"));
  EXPECT_THAT(column_of("out.csv", "refused"), Each(""));
}

TEST_F(Runs, MeasurementsChangeNoPrediction) {
  EXPECT_EQ(seconds_of(table_measured_under(R"({"launch_seconds": 1e-3})")), seconds_of(table()));
}

TEST_F(Runs, ARowRunsUnderTheOptionOrItsOwnStackOrTheDefault) {
  const std::string named = table({"stack", "NanoTron", "unknown", "", "", "", "", "", ""});
  const std::vector<std::string> usual = seconds_of(table());
  const std::vector<std::string> own = seconds_of(named);
  EXPECT_EQ(own[0], seconds_of(table(), "--stack nanotron")[0]);
  EXPECT_NE(own[0], usual[0]);
  EXPECT_EQ(own[1], usual[1]);
  EXPECT_EQ(seconds_of(named, "--stack megatron"), usual);
  EXPECT_THAT(try_table(named).errors, HasSubstr("no stack is built in for 'unknown'"));
}

TEST_F(Runs, ATableAsPeopleSaveItGivesTheSame) {
  const std::string clean =
      table({"step_seconds", "0.5", "1.25", "1.125", "", "2", "0.25", "3.5", "1"});
  const std::string summary = try_table(clean).output;
  const std::string semicolons = boost::replace_all_copy(clean, ",", ";");
  const std::string european = boost::replace_all_copy(
      boost::replace_all_copy(semicolons, ".", ","), "llama,json", "llama.json");
  for (const std::string& text :
       {european, boost::replace_all_copy(clean, ",", "\t"),
        boost::replace_all_copy(clean, ",", " , "),
        boost::replace_all_copy(boost::to_upper_copy(clean), "LLAMA.JSON", "llama.json"),
        "\xEF\xBB\xBFOur runs, March\r\n\r\n" + boost::replace_all_copy(clean, "\n", "\r\n,,\r\n"),
        boost::replace_all_copy(clean, "4096", R"("4,096")"),
        boost::replace_all_copy(european, "4096", "4.096"),
        boost::replace_all_copy(clean, ",16,", ",16.0,"),
        replaced(clean, "global_batch", "Global Batch")}) {
    const Outcome outcome = try_table(text);
    EXPECT_EQ(outcome.output, summary) << text << outcome.errors;
  }
}

TEST_F(Runs, ABadCellIsNamed) {
  const auto with_seconds = [](const std::string& cell) {
    return table({"step_seconds", "1", cell, "1", "1", "1", "1", "1", "1"});
  };
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {with_seconds("1.5 s"),
            "runs.csv: line 3: step_seconds is '1.5 s', but must be a number"},
           {with_seconds("-1"), "line 3: step_seconds is '-1'"},
           {with_seconds(R"("1,250")"),
            "line 3: step_seconds is '1,250', but must be a number whose comma"},
           {with_seconds("1,25"), "line 3 has 11 cells, but the header has 10"},
           {with_seconds("\"1"), "line 3: a quote is never closed"},
           {replaced(table(), "4,full", "4,some"), "line 4: recompute is 'some'"},
           {replaced(table(), "sequence", "seq"), "no header has the column sequence"},
           {replaced(table(), "pp", "TP"), "two columns are named tp"},
           {std::string(kHeader), "it has a header but no rows"}}) {
    const Outcome outcome = try_table(text);
    EXPECT_EQ(outcome.status, 2) << text;
    EXPECT_THAT(outcome.errors, HasSubstr(message));
  }
}

TEST_F(Runs, ARowThatCannotBePricedIsRefusedAlone) {
  std::string text = table({"schedule", "", "", "", "", "dualpipe", "", "", ""});
  text = replaced(
      replaced(replaced(text, "llama.json", "lama"), "h100,16,4096,64,2,1", "v100,16,4096,64,2,1"),
      "64,4,1", "64,5,1");
  EXPECT_THAT(seconds_of(text), ElementsAre("", "", "", testing::Ne(""), "", testing::Ne(""),
                                            testing::_, testing::_));
  EXPECT_THAT(
      column_of("out.csv", "refused"),
      ElementsAre(HasSubstr("no model 'lama'"), HasSubstr("no cluster preset 'v100'"),
                  HasSubstr("there are 16 devices"), "", HasSubstr("dualpipe"), "", "", ""));
}

TEST_F(Runs, AUsersTextStaysText) {
  seconds_of(
      table({"note", "=cmd()", R"("a ""b"", c")", "-1", "@x", "\"two\nlines\"", "", "", ""}));
  EXPECT_THAT(column_of("out.csv", "note"),
              ElementsAre("'=cmd()", R"(a "b", c)", "-1", "'@x", "two\nlines", "", "", ""));
  EXPECT_THAT(run(0, "predict --runs runs.csv -o runs.csv").errors, HasSubstr("the table"));
}

TEST_F(Runs, AFitPredictsLikeTheStackThatMadeTheRuns) {
  const std::string truth =
      R"({"base": "megatron", "product_efficiency": 0.7, "activation_exposed_share": 1})";
  const json::value stack = fit(table_measured_under(truth));
  EXPECT_LT(figure(stack, "/error/median"), 0.03);
  EXPECT_EQ(stack.at_pointer("/error/runs"), 8);
  // No run has experts or 8-bit products.
  const Stack base = load_stack("megatron");
  EXPECT_EQ(figure(stack, "/routing_seconds"), base.routing_seconds);
  EXPECT_EQ(figure(stack, "/fp8_efficiency"), base.fp8_efficiency);

  const std::string unseen = fmt::format("{}\nllama.json,h100,32,2048,256,4,1,8,none\n", kHeader);
  EXPECT_NEAR(std::stod(seconds_of(unseen, "--stack mine.json")[0]) /
                  std::stod(seconds_of(unseen, fmt::format("--stack '{}'", truth))[0]),
              1, 0.03);
}

TEST_F(Runs, AFitFindsTheOneNumberThatItIsLeft) {
  std::string held;
  for (const StackNumber& number : stack_numbers()) {
    if (number.key != "product_efficiency") held += fmt::format(" --hold {}", number.key);
  }
  const json::value stack =
      fit(table_measured_under(R"({"base": "megatron", "product_efficiency": 0.6})"), held);
  EXPECT_NEAR(figure(stack, "/product_efficiency"), 0.6, 0.01);
}

TEST_F(Runs, AFitStaysInRangeAndAdmitsWhatItCannotExplain) {
  const json::value stack =
      fit(table({"step_seconds", "1e-3", "90", "1e-3", "90", "1e-3", "90", "1e-3", "90"}),
          "--hold launch_seconds");
  EXPECT_GT(figure(stack, "/error/median"), 0.9);
  EXPECT_EQ(read_stack(JsonField(stack)).launch_seconds, load_stack("megatron").launch_seconds);
}

TEST_F(Runs, AFitNeedsFiveRuns) {
  EXPECT_EQ(
      fit(table({"step_seconds", "1", "1", "1", "1", "1", "", "", ""})).at_pointer("/error/runs"),
      5);
  write("few.csv", table({"step_seconds", "1", "1", "1", "1", "", "", "", ""}));
  EXPECT_THAT(run(0, "fit few.csv -o mine.json").errors, HasSubstr("a fit needs 5 measured runs"));
}

TEST_F(Runs, RepricingAgreesWithAModelMadeAnew) {
  const Stack before = load_stack("megatron-2022");
  Stack after = before;
  for (const StackNumber& number : stack_numbers()) {
    after.*number.field = std::min(after.*number.field + number.spread / 2, number.most);
  }
  for (const char* text :
       {"dp=4,zero=3,micro_batch=1", "tp=2,dp=2,zero=2,micro_batch=2,recompute=selective",
        "pp=3,tp=2,dp=2,zero=1", "pp=2,vp=3,tp=2,sequence_parallel=1,recompute=full"}) {
    PlannerInput input;
    input.deployment = deployment_of({}, Mesh(), cluster_named("a100"), before, kCostModelVersion);
    input.graph = with_losses(read_graph(example("gpt2"), {{"batch", 16}, {"sequence", 1024}}),
                              Phase::training);
    const Prediction prediction = shardwright::predict(input, read_recipe_text(text, {}, {}));
    Deployment changed = prediction.model->deployment();
    changed.stack = after;
    const Breakdown anew = break_down(TimeModel(input.graph, changed), prediction.strategies);
    const Repricer::Figures repriced =
        Repricer(*prediction.model->timed(), prediction.strategies).under(after);
    EXPECT_NEAR(repriced.seconds, anew.seconds(), 1e-9 * anew.seconds()) << text;
    EXPECT_NEAR(repriced.peak_bytes / static_cast<double>(anew.peak_memory()), 1, 0.01) << text;
  }
}

using PublishedRuns = Program<SharedFileTest>;

// These rows were fitted to, so this only guards against a change of the formulas or the stacks.
TEST_F(PublishedRuns, ArePredictedByTheBuiltInStacks) {
  ASSERT_EQ(run(0, "predict -o out.csv --runs " + word(shared("measured/runs.csv"))).status, 0);
  InputFile file(path("out.csv"));
  const Sheet table = read_table(file, std::array<std::string_view, 1>{"refused"});
  std::map<std::string, Errors> by_source;
  Errors time;
  Errors memory;
  double refused = 0;
  for (const Sheet::Row& row : table.rows) {
    const Cells cells(table, row, '.');
    const auto add = [&](const char* predicted, const char* measured, Errors& errors) {
      if (!cells.text(predicted) || !cells.text(measured)) return;
      errors.add(cells.positive_number(predicted).value(), cells.positive_number(measured).value());
    };
    refused += cells.text("refused") ? 1 : 0;
    add("predicted_seconds", "step_seconds", time);
    add("predicted_seconds", "step_seconds", by_source[cells.text("source").value()]);
    add("predicted_memory_bytes", "peak_memory_bytes", memory);
  }
  EXPECT_LT(refused, 0.03 * static_cast<double>(table.rows.size()));
  EXPECT_LT(time.percentile(0.5), 0.05);
  EXPECT_LT(time.percentile(0.9), 0.15);
  EXPECT_LT(memory.percentile(0.5), 0.05);
  for (const auto& [source, errors] : by_source) {
    EXPECT_TRUE(errors.count() == 0 || errors.percentile(0.5) < 0.15) << source;
  }
}

}  // namespace
}  // namespace shardwright
