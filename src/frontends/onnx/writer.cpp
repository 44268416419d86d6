#include "frontends/onnx/writer.hpp"

#include <bit>
#include <limits>

#include "core/fail.hpp"
#include "core/tensor_type.hpp"
#include "core/text.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

/// A protobuf message. Its fields are appended by their numbers, which onnx.proto lists.
class Message {
 public:
  Message& integer(int field, std::int64_t value) {
    varint(field << 3);
    varint(value);
    return *this;
  }

  Message& real(int field, float value) {
    varint(field << 3 | 5);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }

  Message& text(int field, std::string_view value) {
    varint(field << 3 | 2);
    varint(value.size());
    bytes_ += value;
    return *this;
  }

  Message& message(int field, const Message& value) { return text(field, value.bytes_); }

  std::string take() { return std::move(bytes_); }

 private:
  static_assert(std::endian::native == std::endian::little);

  void varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

int element_type(DType dtype) {
  constexpr int float32 = 1, int64 = 7;
  return is_floating(dtype) ? float32 : int64;
}

Message attribute_proto(const std::string& key, const KeyValue& value) {
  enum Field { name = 1, f = 2, i = 3, s = 4, ints = 8, type = 20 };
  enum Type { one_float = 1, one_int = 2, one_string = 3, many_ints = 7 };
  Message proto;
  proto.text(name, key);
  if (const auto* list = std::get_if<Ints>(&value)) {
    for (const std::int64_t entry : *list) proto.integer(ints, entry);
    return proto.integer(type, many_ints);
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    return proto.text(s, *text).integer(type, one_string);
  }
  if (const auto* number = std::get_if<double>(&value)) {
    return proto.real(f, static_cast<float>(*number)).integer(type, one_float);
  }
  const auto* flag = std::get_if<bool>(&value);
  return proto.integer(i, flag != nullptr ? std::int64_t{*flag} : std::get<std::int64_t>(value))
      .integer(type, one_int);
}

Message node_proto(const std::string& op, const std::vector<std::string>& inputs,
                   const std::string& result, const Keys& attrs) {
  enum Field { input = 1, output = 2, name = 3, op_type = 4, attribute = 5 };
  Message proto;
  for (const std::string& value : inputs) proto.text(input, value);
  proto.text(output, result).text(name, result).text(op_type, op);
  for (const auto& [key, value] : attrs.entries()) {
    proto.message(attribute, attribute_proto(key, value));
  }
  return proto;
}

Message tensor_proto(const std::string& key, const Tensor& tensor) {
  enum Field { dims = 1, data_type = 2, name = 8, raw_data = 9 };
  Message proto;
  for (const std::int64_t size : tensor.shape()) proto.integer(dims, size);
  proto.integer(data_type, element_type(tensor.dtype())).text(name, key);
  proto.text(raw_data, {static_cast<const char*>(tensor.data()), tensor.bytes()});
  return proto;
}

Message value_info_proto(std::string_view key, DType dtype, const Shape& example) {
  constexpr int name = 1, type = 2, tensor_type = 1, elem_type = 1, shape = 2;
  constexpr int dim = 1, dim_value = 1, dim_param = 2;
  Message dims;
  dims.message(dim, Message().text(dim_param, "batch"));
  for (const std::int64_t size : example) dims.message(dim, Message().integer(dim_value, size));
  const Message tensor = Message().integer(elem_type, element_type(dtype)).message(shape, dims);
  return Message().text(name, key).message(type, Message().message(tensor_type, tensor));
}

std::string model_proto(const Message& contents,
                        const std::map<std::string, std::string>& metadata) {
  enum Field { ir_version = 1, producer = 2, version = 3, graph = 7, opset_import = 8, props = 14 };
  constexpr int opset_version = 2, prop_key = 1, prop_value = 2;
  Message proto;
  proto.integer(ir_version, 8).text(producer, "Convolt").text(version, CONVOLT_VERSION);
  proto.message(opset_import, Message().integer(opset_version, OnnxWriter::opset));
  for (const auto& [key, value] : metadata) {
    proto.message(props, Message().text(prop_key, key).text(prop_value, value));
  }
  return proto.message(graph, contents).take();
}

}  // namespace

void OnnxWriter::set_scope(std::string_view scope) { scope_ = as_utf8(scope); }

OnnxWriter::Name OnnxWriter::new_name(std::string_view kind) {
  return fmt::format("/{}/{}_{}", scope_, kind, names_++);
}

OnnxWriter::Name OnnxWriter::add(std::string_view op, std::vector<Name> inputs, Keys attrs) {
  nodes_.push_back({std::string(op), std::move(inputs), new_name(op), std::move(attrs)});
  return nodes_.back().output;
}

OnnxWriter::Name OnnxWriter::constant(const Tensor& tensor, Name name) {
  if (name.empty()) name = new_name("constant");
  constants_.emplace_back(name, tensor.to(tensor.dtype(), Layout::channels_first));
  return name;
}

std::string OnnxWriter::finish(DType input_type, const Shape& input_shape, const Name& result,
                               const Shape& output_shape,
                               const std::map<std::string, std::string>& metadata) {
  enum Field { node = 1, name = 2, initializer = 5, graph_input = 11, graph_output = 12 };
  if (nodes_.empty() || nodes_.back().output != result) add("Identity", {result});
  nodes_.back().output = "output";

  Message graph;
  for (const Operation& each : nodes_) {
    graph.message(node, node_proto(each.op, each.inputs, each.output, each.attrs));
  }
  graph.text(name, "network");
  for (const auto& [key, tensor] : constants_)
    graph.message(initializer, tensor_proto(key, tensor));
  graph.message(graph_input, value_info_proto(input, input_type, input_shape));
  graph.message(graph_output, value_info_proto("output", DType::f32, output_shape));
  std::string bytes = model_proto(graph, metadata);
  if (std::ssize(bytes) > std::numeric_limits<std::int32_t>::max()) {
    fail(ErrorCode::invalid_model, "the model takes {}, but an ONNX file holds less than 2 GiB",
         format_bytes(std::ssize(bytes)));
  }
  return bytes;
}

}  // namespace convolt
