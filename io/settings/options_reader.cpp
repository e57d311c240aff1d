#include "io/settings/options_reader.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <boost/json/serialize.hpp>

#include "io/limits.h"
#include "io/stream/shared_file.h"

namespace shardwright {
namespace {

// Takes NAME=VALUE as in a shell or in Python, and NAME: VALUE as in YAML.
void read_line(std::string line, MindSporeOptions& options) {
  line = boost::trim_copy(line.substr(0, line.find('#')));
  if (line.empty()) return;
  const std::size_t separator = line.find_first_of("=:");
  if (separator == std::string::npos) {
    throw InputError("expected NAME=VALUE; `shardwright options` prints a file of that form");
  }
  const std::string name = boost::trim_copy(line.substr(0, separator));
  if (options.given().contains(name)) {
    throw InputError(fmt::format("{} is given twice; give it once", name));
  }
  options.set_text(name, boost::trim_copy(line.substr(separator + 1)));
}

MindSporeOptions read_lines(std::string text) {
  boost::replace_all(text, "\r\n", "\n");
  std::vector<std::string> lines;
  boost::split(lines, text, boost::is_any_of("\r\n"));
  MindSporeOptions options;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    try {
      read_line(lines[i], options);
    } catch (const InputError& error) {
      throw InputError(fmt::format("line {}: {}", i + 1, error.what()));
    }
  }
  return options;
}

}  // namespace

MindSporeOptions read_options(InputFile& file) {
  const std::string text = file.read_rest(kMostSettingsBytes);
  if (text.find('\0') != text.npos) {
    throw InputError(
        "this is not a file of options; give JSON or NAME=VALUE lines, in UTF-8 or with a "
        "byte-order mark");
  }
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == text.npos || (text[first] != '{' && text[first] != '[')) return read_lines(text);
  const boost::json::value document = parse_json(text);
  return read_options(JsonField(document));
}

MindSporeOptions read_options(const JsonField& object) {
  MindSporeOptions options;
  for (const auto& [name, field] : object.members()) {
    options.set_text(
        name, field.value().is_string() ? field.text() : boost::json::serialize(field.value()));
  }
  return options;
}

MindSporeOptions load_options(const std::filesystem::path& path, const Communicator& ranks) {
  MindSporeOptions options;
  read_on_every_rank(path, ranks, [&](InputFile& file) { options = read_options(file); });
  return options;
}

void MindSporeOptions::load(const std::filesystem::path& path) {
  const MindSporeOptions loaded = load_options(path, Communicator());
  for (const auto& [name, value] : loaded.given()) given_[name] = value;
}

}  // namespace shardwright
