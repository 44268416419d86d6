#include "ops/loss/box_loss.hpp"

#include <numeric>

#include "ops/items.hpp"

namespace convolt {

const OpDef pick_points_op{"pick_points", run_items<PickPoints<double>>};
const OpDef match_points_op{"match_points", run_items<MatchPoints>};
const OpDef box_loss_op{"box_loss", run_items<PointLosses<double>>};

ExampleLoss example_loss(const PyramidSettings& settings, const float* logits, int64_t channels,
                         std::span<const BoxRow> boxes) {
  const int64_t points = Pyramid(settings).points;
  const TensorType all{DType::f32, {1, channels, points}, Layout::channels_first};
  const TensorType rows{DType::f32, {1, std::ssize(boxes) * BoxRow::floats}};
  const TensorType each{DType::f32, {1, 1, points}};
  const TensorType raw{DType::f32, {1}};  // Only its address is used.
  const auto run = [&](const OpDef& op, Types in, const std::vector<const void*>& inputs, Types out,
                       const std::vector<void*>& outputs) {
    std::vector<void*> addresses;
    addresses.reserve(inputs.size());
    for (const void* input : inputs) addresses.push_back(const_cast<void*>(input));
    Operands::run({&op, settings, std::move(in), std::move(out)}, addresses, outputs);
  };
  std::vector<Picks> picks(boxes.size());
  std::vector<float> owners(points);
  std::vector<float> targets(points);
  std::vector<float> losses(points);
  std::vector<float> slopes(all.size());
  const float unit = 1;
  const StepState state;
  run(pick_points_op, {all, rows}, {logits, boxes.data()}, {raw}, {picks.data()});
  run(match_points_op, {rows, raw}, {boxes.data(), picks.data()}, {each, each},
      {owners.data(), targets.data()});
  run(box_loss_op, {all, rows, each, each, raw, raw},
      {logits, boxes.data(), owners.data(), targets.data(), &unit, &state}, {each, all},
      {losses.data(), slopes.data()});
  return {std::accumulate(losses.begin(), losses.end(), 0.0),
          std::accumulate(targets.begin(), targets.end(), 1.0)};
}

}  // namespace convolt
