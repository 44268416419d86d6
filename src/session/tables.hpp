#pragma once

#include "convolt/network.hpp"
#include "runtime/parameter_store.hpp"
#include "session/blueprint.hpp"

// What a network needs for layers whose parameters are tables.

namespace convolt {

/// Throws `ErrorCode::invalid_model` if the layers or the recipe ask for what tables can't do.
void check_tables(const Blueprint& blueprint);

/// Gives the shards their shares of a table's rows. Throws `ErrorCode::invalid_argument` unless a
/// network on `device` can use them.
TableSplitter table_splitter(std::vector<TableShard> shards, const Device& device);

/// Replaces each table among the operands by its shards.
void split_tables(Graph& graph, const ParameterStore& parameters);

/// `inputs` as i32, channels first. Throws unless all are whole numbers from 0 up to `count`.
Tensor checked_indices(const Tensor& inputs, int64_t count);

/// A table's whole gradient from the rows that a program's backward pass left.
Tensor table_gradient(Program& program, const ParameterDef& table);

/// The noise of the layer `nce`, on the device in the form that draws it.
class Noise {
 public:
  /// Throws `ErrorCode::invalid_argument` unless all counts are positive and finite.
  void set(Executor& executor, const std::string& name, const Tensor& counts);

  /// They stay the same from the first `set` on.
  const Bindings& bindings() const { return bindings_; }

 private:
  std::vector<Buffer> buffers_;
  Bindings bindings_;
};

}  // namespace convolt
