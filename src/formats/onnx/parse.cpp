#include <charconv>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "core/pages.hpp"
#include "formats/bytes.hpp"
#include "formats/limits.hpp"
#include "formats/onnx/fields.hpp"
#include "formats/onnx/proto.hpp"
#include "formats/text_encoding.hpp"

namespace convolt::onnx {
namespace {

using Wire = protozero::pbf_wire_type;
using Entries = std::map<std::string, std::string>;

/// A reader that checks each field's wire type, which protozero only asserts.
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  bool next() { return reader_.next(); }
  field::Tag tag() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  std::int64_t integer() { return as(Wire::varint).get_int64(); }
  Element element() { return static_cast<Element>(as(Wire::varint).get_enum()); }
  float number() { return as(Wire::fixed32).get_float(); }

  std::string_view bytes() {
    const protozero::data_view view = as(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  Message message() { return Message(bytes()); }

  // A repeated field may come value by value, or packed.

  void append(std::vector<std::int64_t>& list) {
    if (!is_packed()) return list.push_back(integer());
    for (const std::int64_t value : reader_.get_packed_int64()) list.push_back(value);
  }

  void append_floats(std::vector<double>& list) {
    if (!is_packed()) return list.push_back(number());
    for (const float value : reader_.get_packed_float()) list.push_back(value);
  }

  void append_doubles(std::vector<double>& list) {
    if (!is_packed()) return list.push_back(as(Wire::fixed64).get_double());
    for (const double value : reader_.get_packed_double()) list.push_back(value);
  }

 private:
  bool is_packed() const { return reader_.wire_type() == Wire::length_delimited; }

  protozero::pbf_reader& as(Wire wire) {
    if (reader_.wire_type() != wire) throw protozero::unknown_pbf_wire_type_exception();
    return reader_;
  }

  protozero::pbf_reader reader_;
};

void read_entry(Message proto, Entries& entries) {
  std::string key;
  std::string value;
  while (proto.next()) {
    switch (proto.tag()) {
      case field::entry::key: key = proto.bytes(); break;
      case field::entry::value: value = proto.bytes(); break;
      default: proto.skip();
    }
  }
  entries[key] = value;
}

/// Calls `visit` with the reader at each field that has this tag.
template <class Visitor>
void for_each(Message proto, field::Tag tag, const Visitor& visit) {
  while (proto.next()) proto.tag() == tag ? visit(proto) : proto.skip();
}

Shape read_shape(const Message& proto) {
  Shape shape;
  for_each(proto, field::value::dim, [&](Message& dim) {
    std::int64_t size = 0;
    for_each(dim.message(), field::value::size, [&](Message& own) { size = own.integer(); });
    shape.push_back(size > 0 ? size : ValueInfo::open);
  });
  return shape;
}

ValueInfo read_value_info(const Message& proto) {
  namespace f = field::value;
  ValueInfo info;
  for_each(proto, f::name, [&](Message& name) { info.name = name.bytes(); });
  for_each(proto, f::type, [&](Message& type) {
    for_each(type.message(), f::tensor, [&](Message& field) {
      const Message tensor = field.message();
      for_each(tensor, f::element, [&](Message& element) { info.element = element.element(); });
      for_each(tensor, f::shape, [&](Message& shape) { info.shape = read_shape(shape.message()); });
    });
  });
  return info;
}

/// A tensor's values lie in one of these.
struct TensorData {
  std::optional<std::string_view> raw;
  std::vector<std::int64_t> integers;  ///< Also the bits of 16-bit floats.
  std::vector<double> numbers;
};

Tensor from_raw(std::string_view raw, const Shape& shape, const ElementType& type) {
  Tensor values(shape, type.held_as);
  claim_pages(values.data(), values.bytes());
  if (type.bytes == size_of(type.held_as)) {
    raw.copy(static_cast<char*>(values.data()), raw.size());
    return values;
  }
  const auto spare = static_cast<int>(64 - 8 * type.bytes);
  for (std::int64_t& value : values.values<std::int64_t>()) {
    value = static_cast<std::int64_t>(number_from(raw.substr(0, type.bytes), std::endian::little));
    if (type.is_signed) value = value << spare >> spare;
    raw.remove_prefix(type.bytes);
  }
  return values;
}

Tensor decode(const TensorData& data, const Shape& shape, const ElementType& type) {
  const auto count = static_cast<std::size_t>(element_count(shape));
  const bool has_numbers = type.held_as == DType::f32 || type.held_as == DType::f64;
  const std::size_t listed = has_numbers ? data.numbers.size() : data.integers.size();
  const std::size_t bytes = data.raw ? data.raw->size() : listed * type.bytes;
  if (bytes != count * type.bytes) {
    reject("its shape {} takes {} bytes, but the file has {} for it", to_string(shape),
           count * type.bytes, bytes);
  }
  if (data.raw) return from_raw(*data.raw, shape, type);
  if (has_numbers) return Tensor::from(data.numbers, shape).to(type.held_as);
  std::string raw;
  for (const std::int64_t value : data.integers) raw += bytes_of(value, type.bytes);
  return from_raw(raw, shape, type);
}

std::uint64_t number_at(const Entries& entries, const std::string& key, std::uint64_t fallback) {
  const auto found = entries.find(key);
  if (found == entries.end()) return fallback;
  const char* end = found->second.data() + found->second.size();
  const auto [stop, error] = std::from_chars(found->second.data(), end, fallback);
  if (stop != end || error != std::errc()) reject("its external data has no number as its {}", key);
  return fallback;
}

class Parser {
 public:
  explicit Parser(const ExternalData& external) : external_(external) {}

  GraphProto graph(Message proto, int depth) {
    if (depth > limits::onnx_depth) reject("graphs are nested more than {} deep", depth - 1);
    GraphProto graph;
    while (proto.next()) {
      switch (proto.tag()) {
        case field::graph::node: graph.nodes.push_back(node(entry(proto), depth)); break;
        case field::graph::initializer: graph.initializers.push_back(tensor(entry(proto))); break;
        case field::graph::input: graph.inputs.push_back(read_value_info(entry(proto))); break;
        case field::graph::output: graph.outputs.push_back(read_value_info(entry(proto))); break;
        case field::graph::sparse: reject("sparse initializers aren't supported");
        default: proto.skip();
      }
    }
    return graph;
  }

 private:
  /// Two bytes of a file make an entry that takes far more in memory.
  Message entry(Message& proto) {
    if (++entries_ > limits::onnx_entries) {
      reject("there are more nodes, attributes and tensors than the limit of {}",
             limits::onnx_entries);
    }
    return proto.message();
  }

  NodeProto node(Message proto, int depth) {
    NodeProto node;
    std::string domain;
    while (proto.next()) {
      switch (proto.tag()) {
        case field::node::input: node.inputs.emplace_back(proto.bytes()); break;
        case field::node::output: node.outputs.emplace_back(proto.bytes()); break;
        case field::node::name: node.name = proto.bytes(); break;
        case field::node::op: node.op = proto.bytes(); break;
        case field::node::domain: domain = proto.bytes(); break;
        case field::node::attribute: add_attribute(entry(proto), node, depth); break;
        default: proto.skip();
      }
    }
    if (!domain.empty() && domain != "ai.onnx") node.op = domain + '.' + node.op;
    return node;
  }

  void add_attribute(Message proto, NodeProto& node, int depth) {
    namespace f = field::attribute;
    std::string name;
    Attribute value;
    std::int64_t type = 0;
    std::vector<std::int64_t> integers;
    std::vector<double> numbers;
    while (proto.next()) {
      switch (proto.tag()) {
        case f::name: name = proto.bytes(); break;
        case f::type: type = proto.integer(); break;
        case f::f: value = double{proto.number()}; break;
        case f::i: value = proto.integer(); break;
        case f::s: value = std::string(proto.bytes()); break;
        case f::t: value = tensor(proto.message()); break;
        case f::g: value = std::make_shared<GraphProto>(graph(proto.message(), depth + 1)); break;
        case f::floats: proto.append_floats(numbers); break;
        case f::ints: proto.append(integers); break;
        default: proto.skip();
      }
    }
    if (!numbers.empty() || type == f::type_for(f::floats)) value = numbers;
    if (!integers.empty() || type == f::type_for(f::ints)) value = integers;
    // A writer may leave out a value that is 0 or empty.
    if (value.index() == 0 && type == f::type_for(f::f)) value = 0.0;
    if (value.index() == 0 && type == f::type_for(f::i)) value = std::int64_t{0};
    if (value.index() == 0 && type == f::type_for(f::s)) value = std::string();
    if (!node.attributes.emplace(name, std::move(value)).second)
      reject("a node has the attribute '{}' twice", printable(name));
  }

  TensorProto tensor(Message proto) {
    namespace f = field::tensor;
    TensorProto tensor;
    Shape shape;
    TensorData data;
    Entries place;
    bool is_external = false;
    while (proto.next()) {
      switch (proto.tag()) {
        case f::dims: proto.append(shape); break;
        case f::element: tensor.element = proto.element(); break;
        case f::name: tensor.name = proto.bytes(); break;
        case f::raw: data.raw = proto.bytes(); break;
        case f::floats: proto.append_floats(data.numbers); break;
        case f::doubles: proto.append_doubles(data.numbers); break;
        case f::int32s:
        case f::int64s:
        case f::uint64s: proto.append(data.integers); break;
        case f::external: read_entry(proto.message(), place); break;
        case f::location: is_external = proto.integer() != 0; break;
        default: proto.skip();
      }
    }
    const ElementType type = type_of(tensor.element);
    if (type.bytes == 0) return tensor;
    try {
      if (std::ssize(shape) > limits::array_axes) reject("it has {} axes", shape.size());
      if (is_external) {
        data.raw = external_(place["location"], number_at(place, "offset", 0),
                             number_at(place, "length", element_count(shape) * type.bytes));
      }
      tensor.values = decode(data, shape, type);
    } catch (const Error& error) {
      reject("the tensor '{}': {}", printable(tensor.name), error.what());
    }
    return tensor;
  }

  const ExternalData& external_;
  std::int64_t entries_ = 0;
};

void read_opset(const Message& proto, ModelProto& model) {
  std::string_view domain;
  for_each(proto, field::opset::domain, [&](Message& own) { domain = own.bytes(); });
  if (!domain.empty() && domain != "ai.onnx") return;
  for_each(proto, field::opset::version, [&](Message& own) { model.opset = own.integer(); });
}

}  // namespace

ModelProto parse(std::string_view bytes, const ExternalData& external) try {
  if (bytes.starts_with("version https://git-lfs"))
    reject("it is a Git LFS pointer, not the model itself; fetch that with 'git lfs pull'");
  ModelProto model;
  for (Message proto(bytes); proto.next();) {
    switch (proto.tag()) {
      case field::model::ir_version: model.ir_version = proto.integer(); break;
      case field::model::producer: model.producer = proto.bytes(); break;
      case field::model::version: model.producer_version = proto.bytes(); break;
      case field::model::graph: model.graph = Parser(external).graph(proto.message(), 0); break;
      case field::model::opset: read_opset(proto.message(), model); break;
      case field::model::metadata: read_entry(proto.message(), model.metadata); break;
      default: proto.skip();
    }
  }
  if (model.graph.outputs.empty() || model.opset < 1) {
    reject("it has no {}, so it is cut short or isn't an ONNX file",
           model.graph.outputs.empty() ? "graph with outputs" : "operator set");
  }
  return model;
} catch (const protozero::end_of_buffer_exception&) {
  reject("it is cut short, or isn't an ONNX file");
} catch (const protozero::exception&) {
  reject("it is damaged, or isn't an ONNX file");
}

}  // namespace convolt::onnx
