#include "frontends/onnx/serialize.hpp"

#include <protozero/pbf_writer.hpp>
#include "core/fail.hpp"
#include "core/text.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

// Each function has the numbers that onnx.proto gives the fields of its message.

using Message = protozero::pbf_writer;

int element_type(DType dtype) {
  constexpr int float32 = 1, int64 = 7;
  return is_floating(dtype) ? float32 : int64;
}

void write_attribute(Message proto, const std::string& key, const KeyValue& value) {
  enum Field { name = 1, f = 2, i = 3, s = 4, ints = 8, type = 20 };
  enum Type { one_float = 1, one_int = 2, one_string = 3, many_ints = 7 };
  proto.add_string(name, key);
  if (const auto* list = std::get_if<Ints>(&value)) {
    for (const std::int64_t entry : *list) proto.add_int64(ints, entry);
    proto.add_enum(type, many_ints);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    proto.add_string(s, *text);
    proto.add_enum(type, one_string);
  } else if (const auto* number = std::get_if<double>(&value)) {
    proto.add_float(f, static_cast<float>(*number));
    proto.add_enum(type, one_float);
  } else {
    const auto* flag = std::get_if<bool>(&value);
    proto.add_int64(i, flag != nullptr ? std::int64_t{*flag} : std::get<std::int64_t>(value));
    proto.add_enum(type, one_int);
  }
}

void write_node(Message proto, const OnnxGraph::Operation& node) {
  enum Field { input = 1, output = 2, name = 3, op_type = 4, attribute = 5 };
  for (const std::string& value : node.inputs) proto.add_string(input, as_utf8(value));
  for (const std::string& value : node.outputs) proto.add_string(output, as_utf8(value));
  proto.add_string(name, as_utf8(node.outputs[0]));
  proto.add_string(op_type, node.op);
  for (const auto& [key, value] : node.attributes.entries())
    write_attribute({proto, attribute}, key, value);
}

void write_tensor(Message proto, const std::string& key, const Tensor& tensor) {
  enum Field { dims = 1, data_type = 2, name = 8, raw_data = 9 };
  for (const std::int64_t size : tensor.shape()) proto.add_int64(dims, size);
  proto.add_enum(data_type, element_type(tensor.dtype()));
  proto.add_string(name, as_utf8(key));
  proto.add_bytes(raw_data, static_cast<const char*>(tensor.data()), tensor.bytes());
}

void write_value_info(Message proto, const OnnxPort& port) {
  constexpr int name = 1, type = 2, tensor_type = 1, elem_type = 1, shape = 2;
  constexpr int dim = 1, dim_value = 1, dim_param = 2;
  proto.add_string(name, port.name);
  Message kind(proto, type);
  Message tensor(kind, tensor_type);
  tensor.add_enum(elem_type, element_type(port.dtype));
  Message dims(tensor, shape);
  Message(dims, dim).add_string(dim_param, "batch");
  for (const std::int64_t size : port.shape) Message(dims, dim).add_int64(dim_value, size);
}

void write_graph(Message proto, const OnnxGraph& graph, const std::vector<OnnxPort>& inputs,
                 const std::vector<OnnxPort>& outputs) {
  enum Field { node = 1, name = 2, initializer = 5, input = 11, output = 12 };
  for (const OnnxGraph::Operation& operation : graph.operations())
    write_node({proto, node}, operation);
  proto.add_string(name, "network");
  for (const auto& [key, tensor] : graph.constants())
    write_tensor({proto, initializer}, key, tensor);
  for (const OnnxPort& port : inputs) write_value_info({proto, input}, port);
  for (const OnnxPort& port : outputs) write_value_info({proto, output}, port);
}

void check_size(std::size_t bytes) {
  if (bytes <= std::numeric_limits<std::int32_t>::max()) return;
  fail(ErrorCode::invalid_model, "the model takes {}, but an ONNX file holds less than 2 GiB",
       format_bytes(static_cast<std::int64_t>(bytes)));
}

}  // namespace

std::string serialize_onnx(const OnnxGraph& graph, const std::vector<OnnxPort>& inputs,
                           const std::vector<OnnxPort>& outputs,
                           const std::map<std::string, std::string>& metadata) {
  enum Field {
    ir_version = 1,
    producer = 2,
    version = 3,
    contents = 7,
    opset_import = 8,
    props = 14
  };
  constexpr int opset_version = 2, prop_key = 1, prop_value = 2;
  std::size_t weights = 0;
  for (const auto& [name, tensor] : graph.constants()) weights += tensor.bytes();
  check_size(weights);  // Before any length can overflow.

  std::string bytes;
  Message proto(bytes);
  proto.add_int64(ir_version, 8);
  proto.add_string(producer, "Convolt");
  proto.add_string(version, CONVOLT_VERSION);
  Message(proto, opset_import).add_int64(opset_version, OnnxGraph::opset);
  for (const auto& [key, value] : metadata) {
    Message entry(proto, props);
    entry.add_string(prop_key, key);
    entry.add_string(prop_value, value);
  }
  write_graph({proto, contents}, graph, inputs, outputs);
  check_size(bytes.size());
  return bytes;
}

}  // namespace convolt
