#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <numeric>
#include <random>

#include "c_header.hpp"
#include "commands.hpp"
#include "convolt/error.hpp"
#include "layer_arrays.hpp"

namespace convolt::cli {
namespace {

using Role = OperandInfo::Role;

Shape parse_shape(const std::string& text) {
  Shape shape;
  const char* end = text.data() + text.size();
  for (const char* next = text.data();; ++next) {
    const auto [stop, error] = std::from_chars(next, end, shape.emplace_back());
    if (error != std::errc() || shape.back() < 1 || (stop != end && *stop != 'x')) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("--shape: expected sizes such as 2x3x10x10, but found '{}'", text));
    }
    if (stop == end) return shape;
    next = stop;
  }
}

/// Deals multiples of 2^-18 between -2 and 2 from a shuffled deck. So float32 adds any 16 of them
/// exactly, in any order, and no pooling window holds a tie, on which libraries differ.
class Deck {
 public:
  explicit Deck(std::uint64_t seed) : cards_(size) {
    std::iota(cards_.begin(), cards_.end(), 0);
    std::mt19937_64 random(seed);  // Its numbers are standard; those of std::shuffle aren't.
    for (int i = size - 1; i > 0; --i) std::swap(cards_[i], cards_[random() % (i + 1)]);
  }

  Tensor deal(const Shape& shape) {
    Tensor tensor(shape, DType::f64);
    for (double& value : tensor.values<double>())
      value = std::ldexp(cards_[next_++ % size], -18) - 2;
    return tensor;
  }

 private:
  static constexpr int size = 1048573;  ///< A prime, so that no two planes of a tensor are alike.

  std::vector<int> cards_;
  std::int64_t next_ = 0;
};

}  // namespace

void run_vectors(const Arguments& arguments) {
  const DType dtype = chosen_dtype(arguments, DType::f32);
  std::vector<TensorSpec> inputs;
  inputs.reserve(arguments.shapes.size());
  for (const std::string& shape : arguments.shapes)
    inputs.push_back({parse_shape(shape), DType::f64});
  const DeviceStream stream(Device("ref"));
  Operator layer(stream, arguments.layer, inputs,
                 {.gradients = true, .training = arguments.train, .seed = arguments.seed});

  // Inputs are rounded before they are used, so that the results belong to what is written.
  Deck deck(arguments.seed);
  NamedTensors arrays;
  for (const auto& [name, role, spec] : layer.operands()) {
    if (role != Role::input && role != Role::parameter && role != Role::statistic) continue;
    Tensor values = deck.deal(spec.shape);
    if (name.ends_with("running_var")) {
      for (double& value : values.values<double>()) value = std::abs(value) + 0.5;
    }
    arrays[name] = values.to(dtype);
  }
  arrays.merge(run_forward(layer, stream, arrays, arguments.train));
  arrays["dy"] = (arguments.dy == "y" ? arrays["y"] : deck.deal(arrays["y"].shape())).to(dtype);
  arrays.merge(run_backward(layer, stream, arrays["dy"]));
  for (auto& [name, values] : arrays) values = values.to(dtype);

  const std::filesystem::path folder = output_folder(arguments);
  report_files(arguments,
               arguments.format == "npy" ? save_arrays(folder, arrays)
                                         : std::vector{save_c_header(folder, arrays)},
               stream.device());
}

}  // namespace convolt::cli
