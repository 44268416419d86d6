#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <variant>

#include "convolt/tensor.hpp"

/// The messages of an ONNX file, as far as they say what its graph computes.
namespace convolt::onnx {

/// ONNX's numbers for the types of elements. A file may have others.
enum class Element {
  undefined = 0,
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
};

struct ElementType {
  std::size_t bytes = 0;  ///< 0 for a type that isn't listed above.
  bool is_signed = false;
  DType held_as = DType::i64;  ///< That of `TensorProto::values`.
};

ElementType type_of(Element element);

struct TensorProto {
  std::string name;
  Element element = Element::undefined;
  /// Floats keep their type, and all others become i64. Empty if the type is unknown.
  Tensor values;
};

struct GraphProto;

/// An empty one is of a kind that no supported operator has.
using Attribute =
    std::variant<std::monostate, std::int64_t, double, std::string, std::vector<std::int64_t>,
                 std::vector<double>, TensorProto, std::shared_ptr<const GraphProto>>;

struct NodeProto {
  std::string name;
  std::string op;  ///< With its domain and a dot before it, unless that is ONNX's own.
  std::vector<std::string> inputs;  ///< An empty name is an operand that is left out.
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
};

/// An input or an output of a graph.
struct ValueInfo {
  static constexpr std::int64_t open = -1;

  std::string name;
  Element element = Element::undefined;  ///< Also if it is no tensor.
  std::optional<Shape> shape;            ///< Any size may be `open`.
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

struct ModelProto {
  std::string producer;
  std::string producer_version;
  std::int64_t ir_version = 0;
  std::int64_t opset = 0;  ///< Of ONNX's own domain.
  GraphProto graph;
  std::map<std::string, std::string> metadata;
};

/// Gives the bytes of a tensor that lie in another file: `length` of them, from `offset` on. They
/// must last until `parse` returns.
using ExternalData = std::function<std::string_view(const std::string& location,
                                                    std::uint64_t offset, std::uint64_t length)>;

/// Throws `ErrorCode::invalid_data` for anything but a whole ONNX file.
ModelProto parse(std::string_view bytes, const ExternalData& external);

/// The same with the external data that lies below the file's folder. Errors name the file.
ModelProto load(const std::filesystem::path& file);

/// A file without external data. Throws `ErrorCode::invalid_model` if it has 2 GiB or more.
std::string serialize(const ModelProto& model);

}  // namespace convolt::onnx
