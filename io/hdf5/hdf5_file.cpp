#include "io/hdf5/hdf5_file.h"

#include <hdf5.h>

#include <algorithm>
#include <utility>

#include "shardwright/error.h"

namespace shardwright {
namespace {

auto checked(auto result) {
  if (result >= 0) return result;
  std::string reason = "unknown error";
  const H5E_walk2_t keep = [](unsigned, const H5E_error2_t* error, void* text) -> herr_t {
    if (error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep, &reason);
  throw InputError("HDF5: " + reason);
}

class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)
  hid_t release() { return std::exchange(id_, -1); }

 private:
  hid_t id_;
};

// While it lives, HDF5 does not print its errors.
class Silence {
 public:
  Silence() {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &stream_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  ~Silence() { H5Eset_auto2(H5E_DEFAULT, printer_, stream_); }
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;

 private:
  H5E_auto2_t printer_ = nullptr;
  void* stream_ = nullptr;
};

hid_t native(NumberType type) {
  switch (type) {
    case NumberType::uint8:
      return H5T_NATIVE_UINT8;
    case NumberType::uint32:
      return H5T_NATIVE_UINT32;
    case NumberType::uint64:
      return H5T_NATIVE_UINT64;
    case NumberType::int64:
      return H5T_NATIVE_INT64;
    case NumberType::float32:
      return H5T_NATIVE_FLOAT;
    case NumberType::float64:
      break;
  }
  return H5T_NATIVE_DOUBLE;
}

Handle access_settings() {
  Handle settings(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_sec2(settings));
  // From 1.8 on, metadata has checksums, so HDF5 does not act on any that is damaged.
  checked(H5Pset_libver_bounds(settings, H5F_LIBVER_V18, H5F_LIBVER_V18));
  // A finished file never changes, and many cluster file systems refuse locks.
  checked(H5Pset_file_locking(settings, false, true));
  return settings;
}

Handle access_in_memory() {
  constexpr std::size_t kGrowthBytes = Hdf5File::kPageBytes;
  Handle settings = access_settings();
  checked(H5Pset_fapl_core(settings, kGrowthBytes, false));
  return settings;
}

// They make a string the memory of a file, which then outlasts the file.
H5FD_file_image_callbacks_t callbacks_that_keep(std::string& image) {
  H5FD_file_image_callbacks_t callbacks{};
  callbacks.image_realloc = [](void*, std::size_t size, H5FD_file_image_op_t, void* own) -> void* {
    static_cast<std::string*>(own)->resize(size);
    return static_cast<std::string*>(own)->data();
  };
  callbacks.image_free = [](void*, H5FD_file_image_op_t, void*) -> herr_t { return 0; };
  callbacks.udata_copy = [](void* own) { return own; };
  callbacks.udata_free = [](void*) -> herr_t { return 0; };
  callbacks.udata = &image;
  return callbacks;
}

// HDF5 wants a name for a file in memory too, and looks whether a real file has it.
constexpr const char* kNameOfNoFile = "/dev/null/in memory";

Handle open_single_attribute(hid_t file, const std::string& name) {
  Handle attribute(H5Aopen(file, name.c_str(), H5P_DEFAULT));
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) == 1) return attribute;
  throw InputError("the attribute '" + name + "' is not one value");
}

// Settings for access, without which HDF5 would follow a link into whatever other file it names.
Handle within_file(hid_t kind_of_access) {
  Handle access(H5Pcreate(kind_of_access));
  const H5L_elink_traverse_t refuse = [](auto...) -> herr_t { return -1; };
  checked(H5Pset_elink_cb(access, refuse, nullptr));
  return access;
}

// A dataset's storage too may lie in another file.
Handle open_own_dataset(hid_t file, const std::string& name) {
  Handle dataset(H5Dopen2(file, name.c_str(), within_file(H5P_DATASET_ACCESS)));
  const Handle storage(H5Dget_create_plist(dataset));
  if (H5Pget_layout(storage) == H5D_CONTIGUOUS && H5Pget_external_count(storage) == 0)
    return dataset;
  throw InputError("'" + name + "' is not stored in one piece in this file");
}

void write_attribute(hid_t file, const std::string& name, hid_t type, const void* value) {
  const Handle attribute(H5Acreate2(file, name.c_str(), type, Handle(H5Screate(H5S_SCALAR)),
                                    H5P_DEFAULT, H5P_DEFAULT));
  checked(H5Awrite(attribute, type, value));
}

// The string has a fixed length, since HDF5 keeps other strings where no checksum covers them.
Handle text_type(std::size_t length) {
  Handle type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type, length + 1));
  checked(H5Tset_cset(type, H5T_CSET_UTF8));
  return type;
}

}  // namespace

struct Hdf5File::State {
  explicit State(const auto& open) : file(open()) {}

  Silence silence;
  Handle file;
};

Hdf5File Hdf5File::create(const std::filesystem::path& path) {
  return Hdf5File(std::make_shared<State>([&] {
    const Handle layout(H5Pcreate(H5P_FILE_CREATE));
    checked(H5Pset_userblock(layout, kPageBytes));
    const Handle access = access_settings();
    checked(H5Pset_alignment(access, 1, kPageBytes));
    return Handle(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, layout, access));
  }));
}

Hdf5File Hdf5File::open_to_read(const std::filesystem::path& path) {
  return Hdf5File(std::make_shared<State>(
      [&] { return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access_settings())); }));
}

// H5Fget_file_image would be simpler, but leaves the checksum of the file's first block wrong. All
// metadata goes into one block at the start, so that room which is reserved last takes no memory.
Hdf5File::Image Hdf5File::make_image(const std::function<void(const Hdf5File&)>& fill) {
  constexpr hsize_t kMetadataBytes = 4 * kPageBytes;
  Image image;
  Hdf5File file(std::make_shared<State>([&] {
    const Handle access = access_in_memory();
    checked(H5Pset_meta_block_size(access, kMetadataBytes));
    H5FD_file_image_callbacks_t callbacks = callbacks_that_keep(image.start);
    checked(H5Pset_file_image_callbacks(access, &callbacks));
    return Handle(H5Fcreate(kNameOfNoFile, H5F_ACC_TRUNC, H5P_DEFAULT, access));
  }));
  fill(file);
  image.size = checked(H5Fget_file_image(file.state_->file, nullptr, 0));
  file.close();
  image.size = std::max<std::uint64_t>(image.size, image.start.size());
  return image;
}

Hdf5File Hdf5File::open_image(std::string_view bytes) {
  return Hdf5File(std::make_shared<State>([&] {
    const Handle access = access_in_memory();
    // HDF5 only copies the bytes.
    checked(H5Pset_file_image(access, const_cast<char*>(bytes.data()), bytes.size()));
    return Handle(H5Fopen(kNameOfNoFile, H5F_ACC_RDONLY, access));
  }));
}

void Hdf5File::close() { checked(H5Fclose(state_->file.release())); }

void Hdf5File::set_text(const std::string& name, const std::string& text) const {
  write_attribute(state_->file, name, text_type(text.size()), text.c_str());
}

std::string Hdf5File::text(const std::string& name) const {
  const Handle attribute = open_single_attribute(state_->file, name);
  std::string text(H5Aget_storage_size(attribute), '\0');
  checked(H5Aread(attribute, text_type(text.size()), text.data()));
  return text.substr(0, text.find('\0'));
}

void Hdf5File::set_attribute(const std::string& name, NumberType type, const void* value) const {
  write_attribute(state_->file, name, native(type), value);
}

void Hdf5File::get_attribute(const std::string& name, NumberType type, void* value) const {
  checked(H5Aread(open_single_attribute(state_->file, name), native(type), value));
}

std::uint64_t Hdf5File::reserve(const std::string& name, NumberType type,
                                std::uint64_t size_bytes) const {
  const Handle link(H5Pcreate(H5P_LINK_CREATE));
  checked(H5Pset_create_intermediate_group(link, 1));
  const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
  checked(H5Pset_alloc_time(layout, H5D_ALLOC_TIME_EARLY));
  checked(H5Pset_fill_time(layout, H5D_FILL_TIME_NEVER));
  const hsize_t length = size_bytes / H5Tget_size(native(type));
  const Handle space(H5Screate_simple(1, &length, nullptr));
  return H5Dget_offset(Handle(
      H5Dcreate2(state_->file, name.c_str(), native(type), space, link, layout, H5P_DEFAULT)));
}

void Hdf5File::write(const std::string& name, NumberType type,
                     std::span<const std::byte> bytes) const {
  reserve(name, type, bytes.size());
  if (bytes.empty()) return;
  checked(H5Dwrite(open_own_dataset(state_->file, name), native(type), H5S_ALL, H5S_ALL,
                   H5P_DEFAULT, bytes.data()));
}

// HDF5 wants each group on the way to be looked for first.
bool Hdf5File::has(const std::string& name) const {
  const std::size_t slash = name.rfind('/');
  if (slash != std::string::npos && !has(name.substr(0, slash))) return false;
  return checked(H5Lexists(state_->file, name.c_str(), within_file(H5P_LINK_ACCESS))) > 0;
}

std::uint64_t Hdf5File::length_of(const std::string& name) const {
  const Handle dataset = open_own_dataset(state_->file, name);
  const std::uint64_t length = checked(H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset))));
  hsize_t file_bytes = 0;
  checked(H5Fget_filesize(state_->file, &file_bytes));
  if (length > file_bytes) throw InputError("'" + name + "' is longer than the file");
  return length;
}

void Hdf5File::read(const std::string& name, NumberType type, std::uint64_t offset_bytes,
                    std::span<std::byte> bytes) const {
  const Handle dataset = open_own_dataset(state_->file, name);
  const Handle source(H5Dget_space(dataset));
  if (H5Sget_simple_extent_ndims(source) != 1) throw InputError("'" + name + "' is not flat");
  const hsize_t first = offset_bytes / H5Tget_size(native(type));
  const hsize_t count = bytes.size() / H5Tget_size(native(type));
  checked(H5Sselect_hyperslab(source, H5S_SELECT_SET, &first, nullptr, &count, nullptr));
  const Handle target(H5Screate_simple(1, &count, nullptr));
  checked(H5Dread(dataset, native(type), target, source, H5P_DEFAULT, bytes.data()));
}

}  // namespace shardwright
