#include "ir/onnx_graph.hpp"

#include <fmt/core.h>
#include <numeric>

namespace convolt {

OnnxGraph::Name OnnxGraph::new_name(std::string_view kind) {
  return fmt::format("/{}/{}_{}", scope_, kind, names_++);
}

OnnxNames OnnxGraph::add_with_outputs(std::size_t count, std::string_view op, OnnxNames inputs,
                                      Keys attributes) {
  OnnxNames outputs(count);
  for (Name& output : outputs) output = new_name(op);
  operations_.push_back({std::string(op), std::move(inputs), outputs, std::move(attributes)});
  return outputs;
}

OnnxGraph::Name OnnxGraph::batch_shape(const Shape& example) {
  return add("Concat", {add("Shape", {batch_source_}, {{"end", int64_t{1}}}), integers(example)},
             {{"axis", int64_t{0}}});
}

void OnnxGraph::publish(const Name& value, const Name& name) {
  operations_.push_back({"Identity", {value}, {name}});
}

OnnxGraph::Name OnnxGraph::constant(const Tensor& tensor, Name name) {
  if (name.empty()) name = new_name("constant");
  constants_.emplace_back(name, tensor.to(tensor.dtype(), Layout::channels_first));
  return name;
}

OnnxGraph::Name OnnxGraph::with_axes(const Name& value, int rank, int wanted) {
  if (rank == wanted) return value;
  Ints axes(wanted - rank);
  std::iota(axes.begin(), axes.end(), rank);
  return add("Unsqueeze", {value, integers(axes)});
}

OnnxGraph::Name OnnxGraph::padded(const Name& value, const Ints& before, const Ints& after,
                                  double filling) {
  return add("Pad", {value, integers(joined(joined({0, 0}, before), joined({0, 0}, after))),
                     scalar(filling)});
}

Ints joined(Ints first, const Ints& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace convolt
