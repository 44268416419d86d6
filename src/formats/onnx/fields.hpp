#pragma once

#include <protozero/types.hpp>

/// The numbers that onnx.proto gives to the fields of its messages.
namespace convolt::onnx::field {

using Tag = protozero::pbf_tag_type;

namespace model {
enum : Tag { ir_version = 1, producer = 2, version = 3, graph = 7, opset = 8, metadata = 14 };
}

namespace opset {
enum : Tag { domain = 1, version = 2 };
}

namespace entry {
enum : Tag { key = 1, value = 2 };
}

namespace graph {
enum : Tag { node = 1, name = 2, initializer = 5, input = 11, output = 12, sparse = 15 };
}

namespace node {
enum : Tag { input = 1, output = 2, name = 3, op = 4, attribute = 5, domain = 7 };
}

namespace attribute {
enum : Tag { name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, type = 20 };

/// The value of `type` for an attribute that lies in this field.
constexpr int type_for(Tag tag) { return static_cast<int>(tag) - 1; }
}  // namespace attribute

namespace tensor {
enum : Tag {
  dims = 1,
  element = 2,
  floats = 4,
  int32s = 5,
  int64s = 7,
  name = 8,
  raw = 9,
  doubles = 10,
  uint64s = 11,
  external = 13,
  location = 14,
};
}

/// A ValueInfoProto, and the messages nested in it.
namespace value {
enum : Tag {
  name = 1,
  type = 2,
  tensor = 1,
  element = 1,
  shape = 2,
  dim = 1,
  size = 1,
  symbol = 2
};
}

}  // namespace convolt::onnx::field
