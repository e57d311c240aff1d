#include "io/export/strategy_file.h"

#include <boost/json/value_from.hpp>

#include "io/json/json.h"
#include "io/json/json_printer.h"
#include "io/limits.h"
#include "io/onnx/wire_message.h"
#include "io/stream/input_file.h"
#include "io/stream/output_file.h"

namespace shardwright::mindspore {
namespace {

// The schema is mindspore.straspb. Each of its messages has a head as field 1, and a body as 2.
std::string encoded_item(const KeyedStrategy& entry) {
  Message strategies;
  strategies.AddVarint(1, entry.stage);
  for (const Shape& cuts : entry.cuts) {
    Message strategy;
    for (const std::int64_t cut : cuts) strategy.AddVarint(1, cut);
    strategies.AddLengthDelimited(2, encoded(strategy));
  }
  Message item;
  item.AddLengthDelimited(1, entry.key);
  item.AddLengthDelimited(2, encoded(strategies));
  return encoded(item);
}

std::vector<KeyedStrategy> read_entries(const JsonField& document) {
  const std::optional<JsonField> items = document.find("parallel_strategy_item");
  if (!items) {
    throw InputError(
        "it has no parallel_strategy_item; give the file that MindSpore's "
        "save_operator_strategy_file wrote");
  }
  std::vector<KeyedStrategy> entries;
  for (const auto& item : items->members()) {
    KeyedStrategy entry{item.first, {}, item.second["stage"].integer()};
    for (const JsonField& cuts : item.second["parallel_strategy"].elements()) {
      entry.cuts.push_back(cuts.integers());
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace

std::vector<KeyedStrategy> read_strategy_json(InputFile& file) {
  return read_entries(JsonField(parse_json(file, kMostDocumentBytes)));
}

void write_strategy_json(const std::vector<KeyedStrategy>& entries,
                         const std::filesystem::path& path) {
  write_file(path, [&](std::ostream& out) {
    out << R"({"current_stage": 0, "parallel_layout_item": {}, "parallel_strategy_item": {)";
    for (const KeyedStrategy& entry : entries) {
      const boost::json::object item{{"stage", entry.stage},
                                     {"parallel_strategy", boost::json::value_from(entry.cuts)}};
      out << (&entry == entries.data() ? "\n  " : ",\n  ")
          << json_text(boost::json::string(entry.key)) << ": " << json_text(item);
    }
    out << "}}\n";
  });
}

void write_strategy_protobuf(const std::vector<KeyedStrategy>& entries,
                             const std::filesystem::path& path) {
  Message map;
  map.AddVarint(1, 0);
  for (const KeyedStrategy& entry : entries) map.AddLengthDelimited(2, encoded_item(entry));
  write_file(path, [&](std::ostream& out) { out << encoded(map); });
}

}  // namespace shardwright::mindspore
