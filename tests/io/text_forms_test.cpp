#include <boost/algorithm/string/replace.hpp>
#include <regex>

#include "cli/program.h"
#include "io/input.h"
#include "io/plan/plan_file.h"
#include "io/settings/cluster_file.h"
#include "io/settings/options_reader.h"
#include "support/models.h"

namespace shardwright {
namespace {

using testing::HasSubstr;

template <class Unit>
std::string bytes_in_order(std::basic_string_view<Unit> text, bool is_big_endian) {
  std::string bytes;
  for (const Unit unit : text) {
    for (std::size_t i = 0; i < sizeof(Unit); ++i) {
      bytes += static_cast<char>(unit >> 8 * (is_big_endian ? sizeof(Unit) - 1 - i : i));
    }
  }
  return bytes;
}

json::value with_keys_reversed(json::value value) {
  if (value.is_array()) {
    for (json::value& element : value.get_array()) element = with_keys_reversed(element);
  }
  if (!value.is_object()) return value;
  json::object reversed;
  for (auto* member = value.get_object().end(); member-- != value.get_object().begin();) {
    reversed[member->key()] = with_keys_reversed(member->value());
  }
  return reversed;
}

// Of a text in ASCII.
std::vector<std::string> other_forms_of(const std::string& text) {
  std::u16string narrow = u"\uFEFF";
  std::ranges::copy(text, std::back_inserter(narrow));
  const std::u32string wide(narrow.begin(), narrow.end());
  const std::regex whole_number(R"(([\[ =:][0-9]+)(?=[,\]}\n]))");
  std::vector<std::string> forms{"\xEF\xBB\xBF" + text,
                                 boost::replace_all_copy(text, "\n", "\r\n"),
                                 std::string(100'000, ' ') + text,
                                 bytes_in_order<char16_t>(narrow, false),
                                 bytes_in_order<char16_t>(narrow, true),
                                 bytes_in_order<char32_t>(wide, false),
                                 std::regex_replace(text, whole_number, "$1.0"),
                                 std::regex_replace(text, whole_number, "$1e0")};
  if (!text.starts_with('{')) return forms;
  forms.push_back(bytes_in_order<char16_t>(narrow.substr(1), false));
  forms.push_back(serialize(with_keys_reversed(parse_json(text))));
  return forms;
}

class TextForms : public Program<FileTest> {
 protected:
  void expect_same_for_all_forms(const std::string& sample, const auto& result_of) {
    const std::string text = bytes_of(kRepository / sample);
    const auto expected = result_of(write("form", text));
    for (const std::string& form : other_forms_of(text)) {
      EXPECT_TRUE(result_of(write("form", form)) == expected)
          << sample << ": " << form.substr(0, 200);
    }
  }
};

TEST_F(TextForms, GiveTheSamePlan) {
  const auto plan_with = [&](const std::string& options) {
    return [this, options](const std::filesystem::path& input) {
      return without_run(solve(0, input, options + " --rounds 1"));
    };
  };
  expect_same_for_all_forms("tests/data/contest.json", plan_with(""));
  expect_same_for_all_forms("examples/mlp.graph.json", plan_with("--mesh a=2 --dim batch=64"));
}

TEST_F(TextForms, GiveTheSameModelClusterOptionsAndVerdict) {
  expect_same_for_all_forms("examples/llama-3-8b.json", [](const std::filesystem::path& file) {
    return read_graph(file, {{"batch", 1}, {"sequence", 8}}).parameter_count();
  });
  expect_same_for_all_forms("tests/data/cluster-1.json",
                            [](const std::filesystem::path& file) { return load_cluster(file); });
  for (const char* sample : {"tests/data/options-1.json", "tests/data/options-1.txt"}) {
    expect_same_for_all_forms(
        sample, [](const std::filesystem::path& file) { return load_options(file, {}).given(); });
  }
  expect_same_for_all_forms("tests/data/mlp.plan-1.json", [&](const std::filesystem::path& file) {
    const Outcome checked = run(0, fmt::format("check {} {}", word(kMlp), word(file)));
    EXPECT_EQ(checked.status, 0) << checked.errors;
    return checked.output;
  });
}

TEST_F(TextForms, KeepANameInAnyScriptWhereverAPieceEnds) {
  for (std::size_t blanks = ByteSource::kPieceBytes / 2 - 12; blanks < ByteSource::kPieceBytes / 2;
       ++blanks) {
    std::u16string text = u"\uFEFF";
    text.append(blanks, ' ').append(u"[\"重み😀é\"]");
    const std::string bytes = bytes_in_order<char16_t>(text, false);
    InputFile file(view_bytes(bytes));
    EXPECT_EQ(parse_json(file, bytes.size()), json::array({"重み😀é"}));
  }
}

TEST_F(TextForms, KeepEveryDigitOfANumberWhereverAPieceEnds) {
  const std::string numbers =
      "[123456789012345679.0, -1e18, 40.96e2, 0.1234567890123456789, 7, -2.5]";
  for (std::size_t blanks = ByteSource::kPieceBytes - numbers.size();
       blanks < ByteSource::kPieceBytes; ++blanks) {
    EXPECT_EQ(parse_json(std::string(blanks, ' ') + numbers),
              json::array({123456789012345679, -1'000'000'000'000'000'000, 4096,
                           0.1234567890123456789, 7, -2.5}));
  }
  const std::string contest =
      R"({"problem": {"usage_limit": 123456789012345679.0, "edges": {"nodes": [], "costs": []},
      "nodes": {"intervals": [], "costs": [], "usages": []}}})";
  EXPECT_EQ(std::get<Problem>(read_input(write("p", contest), {})).memory_limit,
            123456789012345679);
}

TEST_F(TextForms, WhatIsAmbiguousIsNamed) {
  const auto error_in = [&](const std::string& bytes) {
    return error_of([&] { read_input(write("input", bytes), {}); });
  };
  EXPECT_THAT(error_in("{\"a\": {\"n\": 1,\n\"n\": 2}}"),
              testing::AllOf(HasSubstr("line 2"), HasSubstr("gives \"n\" two values")));
  EXPECT_EQ(parse_json(R"({"n": 1, "n": 1.0})"), parse_json(R"({"n": 1})"));
  EXPECT_THAT(error_in("{\"name\": \"caf\xE9 au lait\"}"), HasSubstr("not valid JSON in UTF-8"));
  EXPECT_THAT(error_in(bytes_in_order<char16_t>(u"\uFEFF{}", false) + "x"),
              HasSubstr("starts as UTF-16LE, but"));
}

}  // namespace
}  // namespace shardwright
