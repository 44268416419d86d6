#pragma once

#include <fmt/core.h>

#include "support/files.hpp"
#include "train/toy.hpp"

namespace convolt::test {

/// Writes 29 training and 11 test images of noise in several sizes, whose class is their strongest
/// colour.
inline void write_pictures(const TempDir& dir) {
  std::mt19937 random(1);
  for (int i = 0; i < 40; ++i) {
    const int width = 9 + i % 5;
    const int height = 8 + i % 7;
    std::string file = fmt::format("P6 {} {} 255\n", width, height);
    for (int j = 0; j < 3 * width * height; ++j) {
      file += static_cast<char>(random() % 150 + (j % 3 == i % 3 ? 100 : 0));
    }
    dir.write(fmt::format("data/{}/{}/{}.ppm", i < 29 ? "train" : "test", "rgb"[i % 3], i), file);
  }
}

/// With all that keeps a state from step to step, or draws random numbers. Its loss scale grows
/// until it overflows. On the pictures, an epoch is seven full steps and one of a single image.
inline Model picture_model(const std::vector<std::string>& changes = {}) {
  return Model::parse(R"(
input: [3, 8, 8]
layers:
  - conv: {channels: 8, kernel: 3, padding: 1}
  - batch_norm
  - relu
  - max_pool: {kernel: 2}
  - flatten
  - dropout: {p: 0.3}
  - linear: {features: classes}
train: {epochs: 4, batch: 4, lr: 0.02, momentum: 0.9, schedule: cosine, warmup: 0.1,
        augment: {flip: true, shift: 1, cutout: 2}, deterministic: true, precision: f16,
        loss_scale: {initial: 4096, grow_every: 3, growth: 4}})")
      .set(changes);
}

inline Dataset load_pictures(const TempDir& dir, const Model& model,
                             std::int64_t memory_budget = 0) {
  return Dataset::load(
      dir / "data", {.input = model.input(), .crop = model.crop(), .memory_budget = memory_budget});
}

}  // namespace convolt::test
