#include "data/labels.hpp"

#include <algorithm>
#include <cmath>

#include "formats/bytes.hpp"
#include "formats/limits.hpp"

namespace convolt {
namespace {

int from_number(double value, std::int64_t index) {
  if (value != std::floor(value)) {
    reject("the label {} at index {} isn't a whole number", value, index);
  }
  if (value < 0 || value >= limits::classes) {
    reject("the label {} at index {} is out of range: classes count from 0, up to {}", value, index,
           limits::classes - 1);
  }
  return static_cast<int>(value);
}

int from_one_hot(std::span<const double> row, std::int64_t index) {
  const auto one = std::find(row.begin(), row.end(), 1.0);
  if (one == row.end() || std::count(row.begin(), row.end(), 0.0) != std::ssize(row) - 1) {
    reject("the label at index {} isn't one-hot: expected one 1 among zeros", index);
  }
  return static_cast<int>(one - row.begin());
}

}  // namespace

Labels to_labels(const Tensor& array) {
  const Shape& shape = array.shape();
  const std::int64_t width = shape.size() == 2 ? shape[1] : 1;
  if (shape.empty() || shape.size() > 2 || width < 1 || width > limits::classes) {
    reject("the labels have the shape {}; expected N, Nx1, or N one-hot rows", to_string(shape));
  }
  const Tensor numbers = array.to(DType::f64);
  Labels labels{.class_count = width > 1 ? static_cast<int>(width) : 0};
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    const std::span<const double> row = numbers.values<double>().subspan(i * width, width);
    labels.values.push_back(width > 1 ? from_one_hot(row, i) : from_number(row[0], i));
  }
  return labels;
}

}  // namespace convolt
