#include "tasks/classify/weighted_loss.hpp"

#include <algorithm>
#include <numeric>

#include "ops/tensor/rearrange.hpp"

namespace convolt {
namespace {

constexpr const char* class_weights_binding = ":class_weights";

class WeightedLoss {
 public:
  WeightedLoss(const LossGraph& step, ClassTargets targets)
      : step_(step),
        recipe_(step.recipe),
        targets_(targets),
        logits_(step.values[0]),
        e_(step.graph.type(logits_).extents()),
        weights_(recipe_.class_weights.empty()
                     ? targets.values  // Never read.
                     : step.graph.bound(class_weights_binding, {DType::f32, {e_.channels}})) {}

  void add() const {
    using namespace term;
    const ValueId mean_weight = add_mean_weight();
    ValueIds inputs{logits_, targets_.values, weights_, mean_weight, step_.loss_scale()};
    if (recipe_.dice > 0) std::ranges::copy(add_dice(), std::back_inserter(inputs));
    // A formula would take a single axis for channels.
    const ValueId losses = step_.floats({e_.batch, 1});
    step_.add_formula("cross_entropy", inputs, {losses, step_.gradients[0]}, [&](const Terms& in) {
      const Softmax softmax(in[0]);
      const Term truth = truth_of(in[1], in[0]);
      const Term labelled = labelled_of(in[1]);
      const double smoothing = recipe_.label_smoothing;
      const Term target = weighted(
          smoothing > 0 ? truth * (1 - smoothing) + labelled * (smoothing / e_.channels) : truth,
          in[2]);
      const Term mass = has_weights() ? sum_channels(target) : labelled;
      // A term of weight 0 is left out, since its logit may be infinite.
      Term loss =
          mass * log(softmax.sum) - sum_channels(if_less(0, target, target * softmax.shifted, 0));
      Term slope = softmax.p * mass - target;
      if (recipe_.dice > 0) {
        const Term by_probability = in[6] * truth + in[7] * labelled;
        loss = loss + in[5] * (1.0 / static_cast<double>(e_.positions));
        slope = slope + softmax.p * (by_probability - sum_channels(softmax.p * by_probability));
      }
      const Term inverse = if_less(0, in[3], 1 / in[3], 0);
      return Terms{loss * inverse, slope * (inverse * in[4] * (1.0 / e_.batch))};
    });
    step_.add(reshape_op, ReshapeSettings{}, {losses}, {step_.losses});
  }

 private:
  struct Softmax {
    explicit Softmax(Term logits)
        : shifted(logits - term::max_channels(logits)),
          sum(term::sum_channels(term::exp(shifted))),
          p(term::exp(shifted) * (1 / sum)) {}

    Term shifted;
    Term sum;
    Term p;
  };

  bool has_weights() const { return !recipe_.class_weights.empty(); }
  Term weighted(Term term, Term weights) const { return has_weights() ? term * weights : term; }

  /// Each class's share. `by_class` is any term with a channel for each.
  Term truth_of(Term targets, Term by_class) const {
    return targets_.are_numbers ? term::if_equal(by_class.channel(), targets, 1, 0) : targets;
  }

  Term labelled_of(Term targets) const {
    return targets_.are_numbers ? term::if_less(targets, static_cast<double>(e_.channels), 1, 0)
                                : term::sum_channels(targets);
  }

  /// An example's weight is the sum of those of its labels.
  ValueId add_mean_weight() const {
    const ValueId own = step_.floats({e_.batch, 1});
    step_.add_formula("label_weights", {targets_.values, weights_}, {own}, [&](const Terms& in) {
      return Terms{has_weights() ? term::sum_channels(truth_of(in[0], in[1]) * in[1])
                                 : labelled_of(in[0])};
    });
    const ValueId mean = step_.mean_over_batch(own);
    const std::vector<double>& weights = recipe_.class_weights;
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    step_.weigh_batch(mean, e_.positions * (total > 0 ? total / e_.channels : 1));
    return mean;
  }

  /// An example's Dice loss is a mean over the classes in its mask, times its weight. Returns that,
  /// and a and b such that its slope by a labelled position's probability is a × truth + b.
  ValueIds add_dice() const {
    using namespace term;
    const auto by_class = [&] { return step_.floats({e_.batch, e_.channels}); };
    const ValueIds sums{by_class(), by_class(), by_class()};
    step_.add_formula("dice_sums", {logits_, targets_.values}, sums, [&](const Terms& in) {
      const Term p = Softmax(in[0]).p;
      const Term truth = truth_of(in[1], in[0]);
      return Terms{p * truth, p * labelled_of(in[1]) + truth, truth};
    });
    ValueIds results{step_.floats({e_.batch, 1}), by_class(), by_class()};
    step_.add_formula("dice", {sums[0], sums[1], sums[2], weights_}, results, [&](const Terms& in) {
      const Term occurs = if_less(0, in[2], 1, 0);
      const Term classes = sum_channels(occurs);
      const Term weight = occurs * sum_channels(weighted(in[2], in[3])) *
                          if_less(0, classes, recipe_.dice / classes, 0);
      const Term inverse = if_less(0, in[2], 1 / in[1], 0);
      const Term dice = 2 * in[0] * inverse;
      return Terms{sum_channels(weight * (1 - dice)), -2 * weight * inverse,
                   weight * dice * inverse};
    });
    return results;
  }

  const LossGraph& step_;
  const Recipe& recipe_;
  ClassTargets targets_;
  ValueId logits_;
  Extents e_;
  ValueId weights_;
};

}  // namespace

void add_weighted_loss(const LossGraph& step, ClassTargets targets, const KeyPlaces& places) {
  const std::vector<double>& weights = step.recipe.class_weights;
  const int64_t classes = step.graph.type(step.values[0]).shape[1];
  if (step.recipe.balance_classes && weights.empty()) {
    places.refuse("train.class_weights",
                  "'class_weights: balanced' needs the counts of the classes; call complete() with "
                  "the data, or list the weights");
  }
  if (!weights.empty() && std::ssize(weights) != classes) {
    places.refuse("train.class_weights",
                  "'train.class_weights' has {} values; expected one for each of the {} outputs",
                  weights.size(), classes);
  }
  WeightedLoss(step, targets).add();
}

NamedTensors class_weight_constants(const Recipe& recipe) {
  const std::vector<double>& weights = recipe.class_weights;
  if (weights.empty()) return {};
  return {{class_weights_binding, Tensor::from(weights, {std::ssize(weights)}).to(DType::f32)}};
}

void balance_classes(Recipe& recipe, const std::vector<int64_t>& counts) {
  const auto total = static_cast<double>(std::accumulate(counts.begin(), counts.end(), int64_t{0}));
  const auto classes = static_cast<double>(std::ssize(counts) - std::ranges::count(counts, 0));
  recipe.class_weights.clear();
  for (const int64_t count : counts)
    recipe.class_weights.push_back(count > 0 ? total / (classes * static_cast<double>(count)) : 0);
}

}  // namespace convolt
