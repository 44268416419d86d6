#include "session/weights/whitening.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/fail.hpp"
#include "core/parallel.hpp"

namespace convolt {
namespace {

class Square {
 public:
  explicit Square(int64_t side) : side_(side), values_(side * side) {}

  int64_t side() const { return side_; }
  double& operator()(int64_t row, int64_t column) { return values_[row * side_ + column]; }

 private:
  int64_t side_;
  std::vector<double> values_;
};

/// Adds one example's patches to the lower triangle of `sums`.
void add_patches(const float* example, const Window& window, const std::vector<Tap>& taps,
                 Square& sums) {
  const int64_t size = sums.side();
  const int64_t channels = size / window.volume();
  std::vector<double> patch(size);
  for (auto tap = taps.begin(); tap != taps.end();) {
    std::ranges::fill(patch, 0);
    for (const int64_t out = tap->out; tap != taps.end() && tap->out == out; ++tap) {
      for (int64_t c = 0; c < channels; ++c) {
        patch[c * window.volume() + tap->tap] = example[c * window.inputs() + tap->in];
      }
    }
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t j = 0; j <= i; ++j) sums(i, j) += patch[i] * patch[j];
    }
  }
}

Square covariance(const Tensor& inputs, const Window& window) {
  // A fixed number of parts gives the same sums with any number of threads.
  constexpr int64_t parts = 32;
  const int64_t count = inputs.shape()[0];
  const int64_t size = inputs.shape()[1] * window.volume();
  const std::vector<Tap> taps = window.taps();
  const float* values = inputs.values().data();
  std::vector<Square> sums(parts, Square(0));
  run_tasks(parts, [&](int64_t part) {
    Square own(size);
    for (int64_t n = part; n < count; n += parts) {
      add_patches(values + n * (inputs.size() / count), window, taps, own);
    }
    sums[part] = std::move(own);
  });
  Square mean(size);
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      for (Square& part : sums) mean(i, j) += part(i, j) / (count * window.outputs());
      mean(j, i) = mean(i, j);
    }
  }
  return mean;
}

/// Jacobi's method: rotates a symmetric matrix until its diagonal holds the eigenvalues, and
/// returns the eigenvectors as rows.
Square diagonalize(Square& matrix) {
  const int64_t side = matrix.side();
  Square vectors(side);
  double trace = 0;
  for (int64_t i = 0; i < side; ++i) {
    vectors(i, i) = 1;
    trace += matrix(i, i);
  }
  if (!std::isfinite(trace)) {
    fail(ErrorCode::invalid_data, "the inputs to whiten have values that aren't finite");
  }
  for (bool rotated = true; std::exchange(rotated, false);) {
    for (int64_t p = 0; p < side; ++p) {
      for (int64_t q = 0; q < p; ++q) {
        if (std::abs(matrix(p, q)) <= 1e-13 * trace) continue;
        rotated = true;
        const double angle = std::atan(2 * matrix(p, q) / (matrix(q, q) - matrix(p, p))) / 2;
        const auto rotate = [cos = std::cos(angle), sin = std::sin(angle)](double& a, double& b) {
          b = sin * std::exchange(a, cos * a - sin * b) + cos * b;
        };
        for (int64_t i = 0; i < side; ++i) rotate(matrix(p, i), matrix(q, i));
        for (int64_t i = 0; i < side; ++i) rotate(matrix(i, p), matrix(i, q));
        for (int64_t i = 0; i < side; ++i) rotate(vectors(p, i), vectors(q, i));
      }
    }
  }
  return vectors;
}

}  // namespace

Tensor whitening_filters(const Tensor& inputs, const Window& window, const Shape& shape) {
  // It keeps a direction in which the data hardly varies from being blown up.
  constexpr double eps = 5e-4;
  Square values = covariance(inputs, window);
  Square vectors = diagonalize(values);
  const int64_t size = values.side();
  std::vector<int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return values(i, i); });

  Tensor filters(shape);
  for (int64_t k = 0; k < shape[0]; ++k) {
    const int64_t row = order[k % size];
    const double factor = (k < size ? 1 : -1) / std::sqrt(std::max(values(row, row), 0.0) + eps);
    for (int64_t i = 0; i < size; ++i) {
      filters.values()[k * size + i] = static_cast<float>(vectors(row, i) * factor);
    }
  }
  return filters;
}

}  // namespace convolt
