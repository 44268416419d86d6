#pragma once

#include "ops/nn/window.hpp"

namespace convolt {

/// Those of all four operators.
struct PoolSettings {
  Window window;
  bool ignore_nan = false;    ///< For a maximum.
  bool count_padding = true;  ///< For an average.
};
CONVOLT_ATTRIBUTE(PoolSettings, window, ignore_nan, count_padding)

/// (x) -> y, [winners]. A winner is the tap that its output
/// came from, in `winner_type`. A window that holds nothing but padding gives -inf.
extern const OpDef max_pool_op;

/// (dy, winners) -> dx
extern const OpDef max_pool_grad_op;

/// (x) -> y.
extern const OpDef avg_pool_op;

/// (dy) -> dx
extern const OpDef avg_pool_grad_op;

inline DType winner_type(const Window& window) {
  return window.volume() <= 256 ? DType::u8 : DType::i32;
}

/// `Window::from_keys`, and the limits of a pool.
Window pool_window(const Keys& keys, const Shape& input);

/// Gives a node of `max_pool_op` the output that its gradient needs.
void keep_winners(Graph& graph, Node& pool);

/// Whether `value` replaces the best so far, so that a tie goes to the first. Only a window of
/// nothing else gives NaN under `ignore_nan`.
template <class T>
CONVOLT_HOST_DEVICE bool beats(T value, T best, bool ignore_nan) {
  // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
  return value > best || (ignore_nan ? best != best && value == value : value != value);
}

/// The reference loop of max pooling, over as many planes as `x` holds. `winners` may be empty.
void pool_maxima(const Window& window, bool ignore_nan, std::span<const double> x,
                 std::span<double> y, std::span<double> winners);

}  // namespace convolt
