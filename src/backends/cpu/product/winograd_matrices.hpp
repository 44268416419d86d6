#pragma once

#include <array>

namespace convolt::cpu {

template <int Rows, int Columns>
struct SmallMatrix {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;

  float at[Rows][Columns] = {};

  constexpr SmallMatrix<Columns, Rows> transposed() const {
    SmallMatrix<Columns, Rows> result;
    for (int i = 0; i < Rows * Columns; ++i) {
      result.at[i % Columns][i / Columns] = at[i / Columns][i % Columns];
    }
    return result;
  }
};

/// The transforms of F(M, 3), which gets M outputs of a filter g over the inputs d from M + 2
/// products: output · ((filter · g) ⊙ (input · d)). They come from the Toom-Cook method: evaluate
/// two polynomials at M + 1 points and at infinity, multiply, and interpolate.
template <int M>
struct ToomCook {
  static constexpr int side = M + 2;

  SmallMatrix<side, side> input;
  SmallMatrix<side, 3> filter;
  SmallMatrix<M, side> output;

  constexpr explicit ToomCook(const std::array<double, M + 1>& points) {
    for (int j = 0; j < side; ++j) {
      // The product of (x - p) over the other points, and its value at this one.
      std::array<double, side> polynomial{1};
      double value = 1;
      for (int other = 0; other <= M; ++other) {
        if (other == j) continue;
        for (int i = side - 1; i >= 0; --i) {
          polynomial[i] = (i > 0 ? polynomial[i - 1] : 0) - points[other] * polynomial[i];
        }
        if (j <= M) value *= points[j] - points[other];
      }
      for (int i = 0; i < side; ++i) input.at[j][i] = static_cast<float>(polynomial[i]);
      double power = 1;
      for (int i = 0; j <= M && i < side; ++i, power *= points[j]) {
        if (i < 3) filter.at[j][i] = static_cast<float>(power / value);
        if (i < M) output.at[i][j] = static_cast<float>(power);
      }
    }
    filter.at[side - 1][2] = 1;
    output.at[M - 1][side - 1] = 1;
  }
};

/// For M = 4, points near each other's reciprocals round less than the customary ±1 and ±2.
template <int M>
constexpr ToomCook<M> toom_cook() {
  if constexpr (M == 2) return ToomCook<2>({0, 1, -1});
  if constexpr (M == 3) return ToomCook<3>({0, 1, -1, 2});
  if constexpr (M == 4) return ToomCook<4>({0, 0.625, -0.625, 1.5, -1.5});
}

template <int M>
struct WinogradMatrices {
  static constexpr auto input = toom_cook<M>().input;
  static constexpr auto filter = toom_cook<M>().filter;
  static constexpr auto output = toom_cook<M>().output;

  // The weight gradient runs the last two backward.
  static constexpr auto output_grad = output.transposed();
  static constexpr auto filter_grad = filter.transposed();
};

}  // namespace convolt::cpu
