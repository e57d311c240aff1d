#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "base/archive.h"

namespace shardwright {

// The little of HDF5 that checkpoints and plans need: attributes of the root, and flat datasets. A
// failure is an InputError with the library's reason alone. For one thread.
class Hdf5File {
 public:
  // A new file starts with this many bytes that HDF5 leaves alone. Each dataset starts at a
  // multiple of it, so that writers on different machines share no page.
  static constexpr std::size_t kPageBytes = 4096;

  // The start of a file's bytes. The rest is room that `reserve` has made and nothing has filled.
  struct Image {
    std::string start;
    std::uint64_t size = 0;
  };

  static Hdf5File create(const std::filesystem::path& path);
  static Hdf5File open_to_read(const std::filesystem::path& path);
  // These two work in memory alone, on an image: the bytes that a file would have on disk.
  static Image make_image(const std::function<void(const Hdf5File&)>& fill);
  static Hdf5File open_image(std::string_view bytes);
  // Unlike the destructor, it reports a failure.
  void close();

  void set_text(const std::string& name, const std::string& text) const;
  std::string text(const std::string& name) const;

  template <class Number>
  void set_number(const std::string& name, Number value) const {
    set_attribute(name, type_of(value), &value);
  }
  template <class Number>
  Number number(const std::string& name) const {
    Number value{};
    get_attribute(name, type_of(value), &value);
    return value;
  }

  // Makes room for a dataset, and returns where in the file its bytes are to be written.
  std::uint64_t reserve(const std::string& name, NumberType type, std::uint64_t size_bytes) const;
  void write(const std::string& name, NumberType type, std::span<const std::byte> bytes) const;
  bool has(const std::string& name) const;
  std::uint64_t length_of(const std::string& name) const;
  void read(const std::string& name, NumberType type, std::uint64_t offset_bytes,
            std::span<std::byte> bytes) const;

 private:
  struct State;
  explicit Hdf5File(std::shared_ptr<State> state) : state_(std::move(state)) {}

  void set_attribute(const std::string& name, NumberType type, const void* value) const;
  void get_attribute(const std::string& name, NumberType type, void* value) const;

  std::shared_ptr<State> state_;
};

}  // namespace shardwright
