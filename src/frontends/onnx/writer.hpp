#pragma once

#include <map>

#include "convolt/tensor.hpp"
#include "ir/keys.hpp"

namespace convolt {

/// Puts together an ONNX model with one input and one float32 output, each with a free batch axis.
///
/// It writes protobuf's wire format itself: that takes three kinds of field, where ONNX's own
/// classes would bring in protobuf and its generated code.
class OnnxWriter {
 public:
  using Name = std::string;

  static constexpr int opset = 17;
  static constexpr const char* input = "input";

  /// What the names of further nodes start with.
  void set_scope(std::string_view scope);

  /// Adds a node, and returns the name of its output. An empty input is one that is left out.
  Name add(std::string_view op, std::vector<Name> inputs, Keys attrs = {});

  /// Adds an f32 or i64 tensor. Without a name, it gets one in the scope.
  Name constant(const Tensor& tensor, Name name = {});
  Name scalar(double value) {
    return constant(Tensor::from(std::vector{value}, {}).to(DType::f32));
  }
  Name integers(const Ints& values) { return constant(Tensor::from(values, {std::ssize(values)})); }

  /// The file's bytes, in which `result` is called "output". The shapes are those of one example.
  std::string finish(DType input_type, const Shape& input_shape, const Name& result,
                     const Shape& output_shape, const std::map<std::string, std::string>& metadata);

 private:
  struct Operation {
    std::string op;
    std::vector<Name> inputs;
    Name output;
    Keys attrs;
  };

  Name new_name(std::string_view kind);

  std::string scope_;
  int names_ = 0;
  std::vector<Operation> nodes_;
  std::vector<std::pair<Name, Tensor>> constants_;
};

}  // namespace convolt
