#pragma once

#include <cstdlib>

#include "convolt/recipe.hpp"
#include "core/random.hpp"
#include "ops/optim/step_state.hpp"

namespace convolt {

struct LoadBatch {
  enum Input {
    examples,       ///< u8, u16 or f32, in either layout.
    normalization,  ///< Optional, 2 × channels: x is `sample_value` * first + second.
    state,          ///< With an order or an augmentation.
    order,          ///< Optional, i32. Without it, the batch is the examples as they stand.
    labels,         ///< With an order: an i32 for each example.
  };
  enum Output { x, batch_labels };
};

/// A sample of the examples, with 16-bit pixels on the scale of 8-bit ones.
template <class T>
CONVOLT_HOST_DEVICE float sample_value(T sample) {
  const auto value = static_cast<float>(sample);
  return std::is_same_v<T, uint16_t> ? value / 257 : value;
}

/// Calls `action.operator()<T>()` with the type of the examples' samples.
template <class Action>
auto with_sample_type(DType dtype, const Action& action) {
  if (dtype == DType::u8) return action.template operator()<uint8_t>();
  if (dtype == DType::u16) return action.template operator()<uint16_t>();
  return action.template operator()<float>();
}

struct LoadSettings {
  bool flip = false;
  int shift = 0;
  int cutout = 0;
  bool alternate = false;
  /// If more, the batch holds all views of the first example, then all of the second, and so on.
  int views = 1;
  /// The examples stand in their turn already, and the order only tells which of a larger set each
  /// is.
  bool window = false;
  bool is_cropped = false;  ///< The host has cut each example from a larger image.

  static LoadSettings of(const Augmentation& augment);
  static LoadSettings of(const TestAugmentation& augment);
};
CONVOLT_ATTRIBUTE(LoadSettings, flip, shift, cutout, alternate, views, window, is_cropped)

/// Gathers, augments and normalises a batch. It also has a `BatchSlice`.
extern const OpDef load_batch_op;

/// The share of each view in the mean.
std::vector<double> view_weights(const TestAugmentation& augment);

/// The random choices for one image of a batch.
struct ImageChange {
  bool flip = false;
  int shift_y = 0;
  int shift_x = 0;
  int cut_y = 0;  ///< The corner of the blank square, which may lie outside the image.
  int cut_x = 0;
};

/// An input that is no image counts as one row.
int row_width(const TensorType& type);

/// Where each value of a batch comes from.
struct BatchSampler {
  Extents examples;
  int height = 1;
  int width = 1;
  Augmentation augment;
  int views = 1;  ///< If more, the changes are those of a TestAugmentation, and not random.
  bool window = false;
  int64_t first_example = 0;  ///< Where this batch starts in one that several ranks share.

  static BatchSampler of(const Problem& problem);

  CONVOLT_HOST_DEVICE bool augments() const {
    return augment.flip || augment.shift > 0 || augment.cutout > 0;
  }

  /// The example at place `n` of the batch.
  CONVOLT_HOST_DEVICE int64_t example(const StepState* state, const int32_t* order,
                                      int64_t n) const {
    if (views > 1) return n / views;
    if (order == nullptr) return n;
    return window ? turn(*state, n) : order[turn(*state, n)];
  }

  /// For place `n` of the batch.
  CONVOLT_HOST_DEVICE ImageChange change(const StepState* state, const int32_t* order,
                                         int64_t n) const {
    if (!augments()) return {};
    if (views > 1) return view(static_cast<int>(n % views));
    const RandomBits bits =
        Random(state->seed, RandomUse::augmentation, 0, state->draw).at(first_example + n);
    const auto pick = [&](int count, int i) {
      return static_cast<int>(below(count, bits.half_word(i) << 16));
    };
    const int shifts = 2 * augment.shift + 1;
    const bool alternates = augment.alternate && order != nullptr && state->steps_per_epoch > 0;
    const bool flip =
        alternates ? mirrored_in_turn(*state, order[turn(*state, n)]) : pick(2, 0) == 1;
    return {augment.flip && flip, pick(shifts, 1) - augment.shift, pick(shifts, 2) - augment.shift,
            pick(height, 3) - augment.cutout / 2, pick(width, 4) - augment.cutout / 2};
  }

  /// The position in the example that pixel (y, x) shows, or -1 inside the blank square.
  CONVOLT_HOST_DEVICE int64_t source(const ImageChange& c, int y, int x) const {
    return is_blank(c, y, x) ? -1 : int64_t{source_row(c, y)} * width + source_column(c, x);
  }

  CONVOLT_HOST_DEVICE bool is_blank(const ImageChange& c, int y, int x) const {
    const auto side = static_cast<unsigned>(augment.cutout);
    return static_cast<unsigned>(y - c.cut_y) < side && static_cast<unsigned>(x - c.cut_x) < side;
  }

  CONVOLT_HOST_DEVICE int source_row(const ImageChange& c, int y) const {
    return reflect(y + c.shift_y, height);
  }

  CONVOLT_HOST_DEVICE int source_column(const ImageChange& c, int x) const {
    const int column = reflect(x + c.shift_x, width);
    return c.flip ? width - 1 - column : column;
  }

 private:
  CONVOLT_HOST_DEVICE int64_t turn(const StepState& state, int64_t n) const {
    return (state.cursor + first_example + n) % examples.batch;
  }

  CONVOLT_HOST_DEVICE ImageChange view(int index) const {
    const int place = augment.flip ? index / 2 : index;
    const int shift = place == 0 ? 0 : place == 1 ? -augment.shift : augment.shift;
    return {augment.flip && index % 2 == 1, shift, shift};
  }

  /// One draw for each example decides whether the even or the odd epochs mirror it.
  CONVOLT_HOST_DEVICE static bool mirrored_in_turn(const StepState& state, int64_t index) {
    const uint32_t draw = Random(state.seed, RandomUse::augmentation, 1).at(index).word[0];
    return (draw + state.step / state.steps_per_epoch) % 2 == 1;
  }

  CONVOLT_HOST_DEVICE static int reflect(int i, int size) {
    return size - 1 - abs(size - 1 - abs(i));
  }
};

}  // namespace convolt
