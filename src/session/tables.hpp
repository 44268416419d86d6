#pragma once

#include "convolt/network.hpp"
#include "session/weights/parameter_store.hpp"

namespace convolt {

// What a network needs for parameters that are tables.

/// Throws `ErrorCode::invalid_model` if the recipe asks for what tables can't do.
void check_tables(const Module& module, const Recipe& recipe);

/// Gives the shards their shares of a table's rows. Throws `ErrorCode::invalid_argument` unless a
/// network on `device` can use them.
TableSplitter table_splitter(std::vector<TableShard> shards, const Device& device);

/// Replaces each table among the operands by its shards.
void split_tables(Graph& graph, const ParameterStore& parameters);

/// A table's whole gradient from the rows that a program's backward pass left.
Tensor table_gradient(Program& program, const ParameterDef& table);

}  // namespace convolt
