#pragma once

#include <string>

#include "io/json/json_list.h"

// A plan's document in HDF5, as docs/plan-format.md describes it.
namespace shardwright {

// Takes the start of a file.
bool is_hdf5(std::string_view head);

// The bytes of the file. `outline` is the document's text, with each of `lists` left empty.
std::string plan_as_hdf5(std::string_view outline, const JsonLists& lists);

// Throws an InputError if the file is damaged or holds no plan.
JsonDocument plan_from_hdf5(std::string_view bytes);

}  // namespace shardwright
