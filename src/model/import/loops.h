#pragma once

#include <functional>

#include "model/import/scope.h"

namespace shardwright::linking {

// Adds a body's operators to the graph, in a scope that has its inputs bound.
using LinkBody = std::function<void(const NamedGraph& body, Scope& scope)>;

// Unrolls a Loop, a Scan or a SequenceMap, and binds its outputs. Throws an InputError, which does
// not name the node, if the number of iterations depends on the data or is too large.
void unroll(const Node& loop, Scope& scope, const LinkBody& link_body);

}  // namespace shardwright::linking
