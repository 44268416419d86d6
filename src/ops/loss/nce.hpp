#pragma once

#include <span>

#include "core/random.hpp"
#include "ops/loss/loss.hpp"
#include "ops/nn/table.hpp"

// Noise-contrastive estimation (Gutmann and Hyvärinen, 2010). In inference the layer `nce` is a
// linear one. In training it is a loss: each example's class has to be told from k classes drawn
// from the noise q, by the logit d = w·x + b - ln(z k q).
//
// A step's *samples* are a list of classes. With shared noise, that is the labels and then k draws;
// otherwise it is each label followed by k draws of its own.

namespace convolt {

struct NoiseSettings {
  int64_t site = 0;
  int64_t per_row = 1;
  double log_factor = 0;  ///< ln(z k)
};
CONVOLT_ATTRIBUTE(NoiseSettings, site, per_row, log_factor)

struct NoiseDraw {
  enum Input { labels, state, keep, alias, log_share };  // The last three are an alias table.
  enum Output {
    samples,
    expected,  ///< ln(z k q) of each.
    noise,     ///< If it is shared: the draws by themselves.
  };

  uint32_t site = 0;
  uint32_t classes = 0;
  int64_t batch = 0;
  int64_t per_row = 1;  ///< The samples that are an example's own, with its label.
  float log_factor = 0;
  int64_t first_draw = 0;  ///< Makes a rank's draws those of the whole batch.

  static NoiseDraw of(const Problem& problem);

  CONVOLT_HOST_DEVICE int32_t sample(int64_t place, const StepState& step, const int32_t* given,
                                     const float* keeps, const int32_t* aliases) const {
    if (place < batch * per_row && place % per_row == 0) return given[place / per_row];
    // A layer has either dropout or noise, so the site keeps the two apart.
    const RandomBits bits =
        Random(step.seed, RandomUse::dropout, site, step.draw).at(first_draw + place);
    const auto pick = static_cast<int32_t>(below(classes, bits.word[0]));
    return unit_interval(bits.word[1]) < keeps[pick] ? pick : aliases[pick];
  }
};

/// It has `NoiseSettings` and a `BatchSlice`.
extern const OpDef draw_noise_op;

/// Gradients are those of the mean loss, times the loss scale.
struct Contrast {
  enum Input {
    values,    ///< What the operator says.
    biases,    ///< Float32, for each sample.
    expected,  ///< See NoiseDraw.
    state,
    samples,
    earlier_losses,  ///< This and the next are optional, and added to the outputs.
    earlier_dx,
    table,
  };
  enum Output {
    losses,  ///< Float32, for each example.
    dvalues,
    slopes,  ///< Float32: the gradient of each own sample's logit.
  };
};

/// The loss of the shared noise, from its products with the examples (batch × k). It has the first
/// four inputs and two outputs.
extern const OpDef contrast_shared_op;

/// The loss of each example's own samples, from the examples. It has `PerRow`.
extern const OpDef contrast_own_op;

}  // namespace convolt
