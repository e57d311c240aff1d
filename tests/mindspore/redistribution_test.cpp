#include "mindspore/layout/redistribution.h"

#include <gmock/gmock.h>

#include <boost/json/value_to.hpp>

#include "mindspore/layout/unification.h"
#include "support/files.h"
#include "support/mindspore_cases.h"

namespace shardwright {
namespace {

namespace json = boost::json;
using Kind = RedistributionStep::Kind;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Extents extents_of(const json::value& list) {
  Extents extents;
  for (const json::value& entry : list.as_array()) extents.push_back(entry.as_int64());
  return extents;
}

GridLayout grid_layout_of(const json::value& fields, std::string_view map_key = "tensor_map") {
  return {extents_of(fields.at("device_matrix")), extents_of(fields.at(map_key)),
          extents_of(fields.at("shape"))};
}

json::value json_of(const RedistributionStep& step) {
  json::object fields{
      {"step", name_of(step.kind)}, {"device_axis", step.device_axis}, {"group", step.group}};
  if (step.kind == Kind::permute) {
    fields["from_dim"] = step.from_dimension;
    fields["to_dim"] = step.to_dimension;
  } else {
    fields["dim"] = step.kind == Kind::split ? step.to_dimension : step.from_dimension;
  }
  return fields;
}

void expect_derived_answers(const json::object& known) {
  for (const bool uses_all_to_all : {false, true}) {
    const char* key = uses_all_to_all ? "with_all_to_all" : "without_all_to_all";
    SCOPED_TRACE(key);
    const json::value& derived = known.at("derived").at(key);
    const Redistribution found =
        redistribute(grid_layout_of(known.at("from")), grid_layout_of(known.at("to")),
                     {.uses_all_to_all = uses_all_to_all});
    json::array steps;
    for (const RedistributionStep& step : found.steps) steps.push_back(json_of(step));
    EXPECT_EQ(steps, derived.at("steps").as_array());
    EXPECT_EQ(found.reshapes_before, derived.at("reshape_before").as_bool());
    EXPECT_EQ(found.reshapes_after, derived.at("reshape_after").as_bool());
    const auto number = [&](const char* name) { return derived.at(name).to_number<double>(); };
    EXPECT_THAT(cost_of(found), FieldsAre(number("forward"), number("backward"),
                                          number("computation"), number("memory")));
  }
}

TEST(Redistribution, GivesMindSporesOperators) {
  for (const json::object& known : mindspore_cases("redistribution")) {
    SCOPED_TRACE(known.at("id"));
    const Redistribution found =
        redistribute(grid_layout_of(known.at("from")), grid_layout_of(known.at("to")), {});
    EXPECT_THAT(operators_of(found), ElementsAreArray(json::value_to<std::vector<std::string>>(
                                         known.at("expected").at("operators"))));
    expect_derived_answers(known);
  }
}

TEST(Unification, GivesMindSporesLayouts) {
  for (const json::object& known : mindspore_cases("unify")) {
    SCOPED_TRACE(known.at("id"));
    const json::value& expected = known.at("expected");
    EXPECT_THAT(unify(grid_layout_of(known.at("from")), grid_layout_of(known.at("to"))),
                testing::Optional(FieldsAre(grid_layout_of(expected, "from_map"),
                                            grid_layout_of(expected, "to_map"))));
    expect_derived_answers(known);
  }
}

TEST(Unification, FailsWhereSizesDoNotDivideEachOther) {
  EXPECT_FALSE(unify({{2}, {-1, -1}, {6, 4}}, {{2}, {-1, -1}, {4, 6}}));
  EXPECT_FALSE(unify({{2, 3}, {-1}, {6}}, {{3, 2}, {-1}, {6}}));
  // Halves of 6 elements are not made of rows of 3 by 2, nor quarters of 12 of rows of 6 by 2.
  EXPECT_FALSE(unify({{2}, {0}, {6}}, {{2}, {-1, -1}, {3, 2}}));
  EXPECT_FALSE(unify({{4}, {0}, {12}}, {{4}, {-1, -1}, {6, 2}}));
  EXPECT_TRUE(unify({{6}, {0}, {12}}, {{6}, {-1, -1}, {3, 4}}));
}

TEST(Redistribution, PricesRowsToColumns) {
  const GridLayout rows{{8}, {0, -1}, {64, 64}};
  const GridLayout columns{{8}, {-1, 0}, {64, 64}};
  const Redistribution direct = redistribute(rows, columns, {.uses_all_to_all = true});
  EXPECT_THAT(operators_of(direct), ElementsAre("AlltoAll"));
  EXPECT_THAT(cost_of(direct), FieldsAre(1024, 1024, 1024, 1024));
  const Redistribution gathered = redistribute(rows, columns, {});
  EXPECT_THAT(operators_of(gathered), ElementsAre("AllGather", "StridedSlice"));
  EXPECT_THAT(cost_of(gathered), FieldsAre(2048, 256, 1536, 5120));
}

TEST(Redistribution, PricesEveryStepOnTheSourcesSlice) {
  const Redistribution gather =
      redistribute({{4, 2}, {1, 0}, {64, 64}}, {{4, 2}, {-1, -1}, {64, 64}}, {});
  EXPECT_EQ(cost_of(gather).forward, 1536);
}

TEST(Redistribution, BreaksACycleAtTheLowestDimension) {
  const Redistribution swap =
      redistribute({{2, 4}, {1, 0}, {8, 8}}, {{2, 4}, {0, 1}, {8, 8}}, {.uses_all_to_all = true});
  EXPECT_THAT(swap.steps, ElementsAre(FieldsAre(Kind::concat, 0, -1, 1, 2),
                                      FieldsAre(Kind::permute, 1, 0, 0, 4),
                                      FieldsAre(Kind::split, -1, 1, 1, 2)));
}

TEST(Redistribution, GoesThroughFullReplicationIfNotExpandable) {
  const Redistribution found = redistribute({{2}, {0, -1}, {6, 4}}, {{2}, {0, -1}, {4, 6}}, {});
  EXPECT_FALSE(found.is_expandable);
  EXPECT_THAT(operators_of(found), ElementsAre("AllGather", "Reshape", "StridedSlice"));
  // The concat is priced on 12 elements, and the Reshape and the split on 24.
  EXPECT_THAT(cost_of(found), FieldsAre(12, 6, 2 * 12 + 3 * 24, 3 * 12 + 3 * 24));
}

TEST(Redistribution, OnlyTheReshapeOperatorPaysForNoChange) {
  const GridLayout rows{{4}, {0, -1}, {8, 3}};
  EXPECT_THAT(cost_of(redistribute(rows, rows, {})), FieldsAre(0, 0, 0, 0));
  const Redistribution reshape = redistribute(rows, rows, {.is_reshape_operator = true});
  EXPECT_THAT(operators_of(reshape), ElementsAre("Reshape"));
  EXPECT_THAT(cost_of(reshape), FieldsAre(0, 0, 12, 12));
}

TEST(Redistribution, MovesNothingOfScalarsEmptyTensorsOrOnOneDevice) {
  const Redistribution scalar = redistribute({{8}, {}, {}}, {{2, 4}, {}, {}}, {});
  EXPECT_THAT(scalar.from.shape, ElementsAre(1));
  EXPECT_THAT(operators_of(scalar), IsEmpty());
  EXPECT_THAT(operators_of(redistribute({{}, {-1}, {6}}, {{1, 1}, {0}, {6}}, {})), IsEmpty());
  const Redistribution empty = redistribute({{4}, {0, -1}, {8, 0}}, {{4}, {-1, 0}, {8, 0}}, {});
  EXPECT_THAT(operators_of(empty), ElementsAre("Reshape"));
  EXPECT_THAT(cost_of(empty), FieldsAre(0, 0, 0, 0));
}

TEST(GridLayout, NormalFormDropsAxesOfOneDevice) {
  const GridLayout layout{{2, 1, 3, 1}, {3, 2, 1}, {4, 5, 9}};
  EXPECT_THAT(layout.cuts(), ElementsAre(2, 1, 3));
  EXPECT_THAT(layout.slice_shape(), ElementsAre(2, 5, 3));
  EXPECT_EQ(layout.slice_elements(), 30);
  const GridLayout normal{{2, 3}, {1, -1, 0}, {4, 5, 9}};
  EXPECT_EQ(normal_form(layout), normal);
  EXPECT_EQ(hash_value(normal_form(layout)), hash_value(normal));
  EXPECT_NE(normal_form({{8}, {-1}, {8}}), normal_form({{2, 4}, {-1}, {8}}));
}

TEST(GridLayout, SaysWhatIsWrong) {
  const auto error = [](const GridLayout& layout) {
    return error_of([&] { expect_valid(layout); });
  };
  constexpr std::int64_t kHuge = std::int64_t{1} << 32;
  EXPECT_EQ(error({{}, {}, {}}), "no error");
  EXPECT_EQ(error({{2, 3}, {0, 1}, {0, 4}}), "no error");
  EXPECT_THAT(error({{0}, {-1}, {4}}), HasSubstr("shorter than 1"));
  EXPECT_THAT(error({{2}, {-1}, {-4}}), HasSubstr("negative"));
  EXPECT_THAT(error({{kHuge, kHuge}, {}, {}}), HasSubstr("2^63 devices"));
  EXPECT_THAT(error({{2}, {-1, -1, -1}, {kHuge, 0, kHuge}}), HasSubstr("multiply to 2^63"));
  EXPECT_THAT(error({{2}, {0}, {4, 4}}), HasSubstr("differ in length"));
  EXPECT_THAT(error({{2}, {1}, {4}}), HasSubstr("no device axis 1"));
  EXPECT_THAT(error({{2}, {-2}, {4}}), HasSubstr("no device axis -2"));
  EXPECT_THAT(error({{2}, {0, 0}, {4, 4}}), HasSubstr("cuts two dimensions"));
  EXPECT_THAT(error({{4}, {0}, {6}}), HasSubstr("do not make 4 equal pieces"));
}

}  // namespace
}  // namespace shardwright
