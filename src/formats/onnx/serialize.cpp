#include <protozero/pbf_writer.hpp>

#include "core/text.hpp"
#include "formats/bytes.hpp"
#include "formats/onnx/fields.hpp"
#include "formats/onnx/proto.hpp"

namespace convolt::onnx {
namespace {

using Writer = protozero::pbf_writer;

void check_size(std::size_t bytes) {
  if (bytes <= std::numeric_limits<std::int32_t>::max()) return;
  fail(ErrorCode::invalid_model, "the model takes {}, but an ONNX file holds less than 2 GiB",
       format_bytes(static_cast<std::int64_t>(bytes)));
}

void write_graph(Writer proto, const GraphProto& graph);

void write_tensor(Writer proto, const TensorProto& tensor) {
  namespace f = field::tensor;
  const Tensor& values = tensor.values;
  for (const std::int64_t size : values.shape()) proto.add_int64(f::dims, size);
  proto.add_enum(f::element, static_cast<int>(tensor.element));
  proto.add_string(f::name, tensor.name);
  if (values.empty()) return;
  const std::size_t bytes = type_of(tensor.element).bytes;
  if (bytes == size_of(values.dtype()))
    return proto.add_bytes(f::raw, static_cast<const char*>(values.data()), values.bytes());
  std::string raw;
  for (const std::int64_t value : values.values<std::int64_t>()) raw += bytes_of(value, bytes);
  proto.add_bytes(f::raw, raw);
}

/// Each returns the field that it wrote.
struct AttributeWriter {
  Writer& proto;

  field::Tag operator()(std::monostate) const { return field::attribute::name; }

  field::Tag operator()(std::int64_t value) const {
    proto.add_int64(field::attribute::i, value);
    return field::attribute::i;
  }

  field::Tag operator()(double value) const {
    proto.add_float(field::attribute::f, static_cast<float>(value));
    return field::attribute::f;
  }

  field::Tag operator()(const std::string& text) const {
    proto.add_string(field::attribute::s, text);
    return field::attribute::s;
  }

  field::Tag operator()(const std::vector<std::int64_t>& list) const {
    for (const std::int64_t value : list) proto.add_int64(field::attribute::ints, value);
    return field::attribute::ints;
  }

  field::Tag operator()(const std::vector<double>& list) const {
    for (const double value : list)
      proto.add_float(field::attribute::floats, static_cast<float>(value));
    return field::attribute::floats;
  }

  field::Tag operator()(const TensorProto& tensor) const {
    write_tensor({proto, field::attribute::t}, tensor);
    return field::attribute::t;
  }

  field::Tag operator()(const std::shared_ptr<const GraphProto>& graph) const {
    write_graph({proto, field::attribute::g}, *graph);
    return field::attribute::g;
  }
};

void write_node(Writer proto, const NodeProto& node) {
  namespace f = field::node;
  for (const std::string& value : node.inputs) proto.add_string(f::input, value);
  for (const std::string& value : node.outputs) proto.add_string(f::output, value);
  proto.add_string(f::name, node.name);
  proto.add_string(f::op, node.op);
  for (const auto& [name, value] : node.attributes) {
    Writer attribute(proto, f::attribute);
    attribute.add_string(field::attribute::name, name);
    const field::Tag written = std::visit(AttributeWriter{attribute}, value);
    attribute.add_enum(field::attribute::type, field::attribute::type_for(written));
  }
}

void write_value_info(Writer proto, const ValueInfo& info) {
  namespace f = field::value;
  proto.add_string(f::name, info.name);
  Writer type(proto, f::type);
  Writer tensor(type, f::tensor);
  tensor.add_enum(f::element, static_cast<int>(info.element));
  if (!info.shape) return;
  std::string bytes;  // A nested writer would leave out the empty shape of a scalar.
  Writer shape(bytes);
  for (int axis = 0; const std::int64_t size : *info.shape) {
    Writer dim(shape, f::dim);
    if (size != ValueInfo::open) {
      dim.add_int64(f::size, size);
    } else {
      dim.add_string(f::symbol, axis == 0 ? "batch" : fmt::format("{}_{}", info.name, axis));
    }
    ++axis;
  }
  tensor.add_message(f::shape, bytes);
}

void write_graph(Writer proto, const GraphProto& graph) {
  namespace f = field::graph;
  for (const NodeProto& node : graph.nodes) write_node({proto, f::node}, node);
  proto.add_string(f::name, "network");
  for (const TensorProto& tensor : graph.initializers)
    write_tensor({proto, f::initializer}, tensor);
  for (const ValueInfo& info : graph.inputs) write_value_info({proto, f::input}, info);
  for (const ValueInfo& info : graph.outputs) write_value_info({proto, f::output}, info);
}

}  // namespace

std::string serialize(const ModelProto& model) {
  namespace f = field::model;
  std::size_t weights = 0;
  for (const TensorProto& tensor : model.graph.initializers) weights += tensor.values.bytes();
  check_size(weights);  // Before any length can overflow.

  std::string bytes;
  Writer proto(bytes);
  proto.add_int64(f::ir_version, model.ir_version);
  proto.add_string(f::producer, model.producer);
  proto.add_string(f::version, model.producer_version);
  Writer(proto, f::opset).add_int64(field::opset::version, model.opset);
  for (const auto& [key, value] : model.metadata) {
    Writer entry(proto, f::metadata);
    entry.add_string(field::entry::key, key);
    entry.add_string(field::entry::value, value);
  }
  write_graph({proto, f::graph}, model.graph);
  check_size(bytes.size());
  return bytes;
}

}  // namespace convolt::onnx
