#include "io/limits.h"

#include <hdf5.h>

#include <fstream>

#include "cli/program.h"
#include "io/checkpoint/checkpoint_header.h"
#include "io/hdf5/hdf5_file.h"

namespace shardwright {
namespace {

using testing::HasSubstr;

std::string field_header(int number, std::uint64_t length) {
  std::string bytes{static_cast<char>(number << 3 | 2)};
  for (; length >= 128; length >>= 7) bytes += static_cast<char>(length | 128);
  return bytes + static_cast<char>(length);
}

class Limits : public Program<FileTest> {
 protected:
  // The address sanitizer reserves terabytes.
#ifdef SHARDWRIGHT_SANITIZED
  static constexpr std::string_view kCap = "true";
#else
  static constexpr std::string_view kCap = "ulimit -v 2000000";
#endif

  Outcome solve_within_2_gb(const std::string& arguments) const {
    return shell(fmt::format("{} && {} solve --threads 1 --rounds 1 {}", kCap,
                             word(SHARDWRIGHT_PROGRAM), arguments));
  }

  std::string refusal_of(const std::string& arguments) const {
    const Outcome outcome = solve_within_2_gb(arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    return outcome.errors;
  }

  // A gzip file that unzips to `start`, and then to 16 GB of `unit`.
  void write_bomb(const std::string& start, const std::string& unit) const {
    std::string units;
    while (units.size() < 16'000'000) units += unit;
    write("start", start);
    write("units", units);
    ASSERT_EQ(shell("gzip -f start units").status, 0);
    std::ofstream bomb(path("bomb"));
    bomb << bytes_of(path("start.gz"));
    const std::string member = bytes_of(path("units.gz"));
    for (int i = 0; i < 1000; ++i) bomb << member;
  }
};

TEST_F(Limits, StopGzipBombsOfEveryKind) {
  const std::string contest = R"({"problem": {"nodes": {"costs": [)";
  for (const auto& [start, unit, cause] :
       std::vector<std::tuple<std::string, std::string, std::string>>{
           {"{", " ", "more than 100 times its size"},
           {R"({"tensors": [)", "0,", "more than 100 times its size"},
           {contest, " ", "hold no number"},
           {contest + "[", "0,", "numbers in a row"},
           {"\x08\x07" + field_header(7, 1ULL << 40),
            field_header(1, 6) + field_header(4, 4) + "Relu", "more than 100 times"}}) {
    write_bomb(start, unit);
    EXPECT_THAT(refusal_of("bomb"), HasSubstr(cause));
  }
  write_bomb("{", " ");
  EXPECT_THAT(refusal_of(word(kMlp) + " --devices 2 --cluster bomb"),
              HasSubstr("longer than 1 MiB"));
  EXPECT_THAT(refusal_of(word(kMlp) + " --devices 2 --config bomb"),
              HasSubstr("longer than 1 MiB"));
}

TEST_F(Limits, StopWhatIsTooDeepOrTooLarge) {
  write("deep", R"({"tensors": )" + std::string(100'000, '['));
  EXPECT_THAT(refusal_of("deep"), HasSubstr("nested more than 64 deep"));
  write("deep", R"({"problem": {"name": )" + std::string(100'000, '['));
  EXPECT_THAT(refusal_of("deep"), HasSubstr("nested more than 64 deep"));
  const std::string sizes = " --mesh a=2 --dim sequence=8 --dim batch=";
  write("tall", replaced(bytes_of(kLlamaConfig), "\"num_hidden_layers\": 32",
                         "\"num_hidden_layers\": 1e9"));
  EXPECT_THAT(refusal_of("tall" + sizes + "2"), HasSubstr("num_hidden_layers"));
  EXPECT_THAT(refusal_of(word(kLlamaConfig) + sizes + "4611686018427387904"),
              HasSubstr("elements"));
}

// A weight and a Constant of 3 GiB each, as holes in the file.
TEST_F(Limits, GigabytesOfWeightsInsideAModelAreNotHeld) {
  constexpr std::uint64_t kBytes = std::uint64_t{3} << 30;
  const std::string tensor =
      "\x08\x80\x80\x80\x80\x03\x10\x01" + field_header(8, 1) + "w" + field_header(9, kBytes);
  const auto within = [](int field, const std::string& start) {
    return field_header(field, start.size() + kBytes) + start;
  };
  const std::string attribute = field_header(1, 5) + "value" + "\xa0\x01\x04" + within(5, tensor);
  const std::string node =
      field_header(2, 1) + "c" + field_header(4, 8) + "Constant" + within(5, attribute);
  write("large.onnx", unzipped_bytes_of(kMlp));
  for (const std::string& start : {within(7, within(5, tensor)), within(7, within(1, node))}) {
    std::ofstream(path("large.onnx"), std::ios::app) << start;
    resize_file(path("large.onnx"), file_size(path("large.onnx")) + kBytes);
  }
  const Outcome solved = solve_within_2_gb("large.onnx --mesh a=2");
  EXPECT_EQ(solved.status, 0) << solved.errors;
}

using NamedPaths = FileTest;

TEST_F(NamedPaths, ACheckpointLeadsToNoOtherFile) {
  SearchIdentity identity;
  EXPECT_THAT(error_of([&] {
                read_saved_options(R"({"cluster": "here.json", "dimensions": {}})", identity);
              }),
              HasSubstr("options.cluster must be a preset"));

  Hdf5File other = Hdf5File::create(path("other.h5"));
  other.reserve("plan", NumberType::uint32, 4);
  other.close();
  const hid_t file = H5Fcreate(path("links.h5").c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
  H5Lcreate_external(path("other.h5").c_str(), "plan", file, "linked", H5P_DEFAULT, H5P_DEFAULT);
  const hsize_t length = 1;
  const hid_t space = H5Screate_simple(1, &length, nullptr);
  const hid_t storage = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_external(storage, write("raw", "1234").c_str(), 0, 4);
  H5Dclose(H5Dcreate2(file, "stored", H5T_NATIVE_UINT32, space, H5P_DEFAULT, storage, H5P_DEFAULT));
  H5Pclose(storage);
  H5Sclose(space);
  H5Fclose(file);

  EXPECT_EQ(Hdf5File::open_to_read(path("other.h5")).length_of("plan"), 1);
  const Hdf5File links = Hdf5File::open_to_read(path("links.h5"));
  EXPECT_THAT(error_of([&] { links.length_of("linked"); }), HasSubstr("HDF5"));
  EXPECT_THAT(error_of([&] { links.length_of("stored"); }),
              HasSubstr("not stored in one piece in this file"));
}

}  // namespace
}  // namespace shardwright
