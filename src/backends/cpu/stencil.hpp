#pragma once

#include <array>
#include <span>
#include <vector>

#include "ops/nn/window.hpp"

namespace convolt::cpu {

/// For each pixel that a window operator writes, the pixels that it reads, padding left out.
/// Pixels that lie alike to the borders share one list, so the tables stay small.
class Stencil {
 public:
  enum class Direction {
    forward,   ///< Writes the window's outputs and reads its inputs.
    backward,  ///< Writes its inputs and reads the outputs whose window holds them.
  };

  struct Reach {
    int64_t offset;  ///< In elements, from the pixel's anchor.
    int64_t tap;     ///< Its place in the window.
  };

  /// Offsets count the elements of channels-last tensors.
  Stencil(const Window& window, Direction direction, int64_t channels);

  /// The lines of pixels that are written in one example.
  int64_t lines() const { return std::ssize(axes_[0].places) * std::ssize(axes_[1].places); }

  /// A position on one axis. Positions of one kind reach alike.
  struct Place {
    int64_t anchor;
    int64_t kind;
  };

  /// The pixel at `place` on it reads from `anchor + place.anchor`, by `lists[place.kind]`. The
  /// reaches of a forward stencil come in the window's order.
  struct Line {
    int64_t anchor;
    const std::vector<Reach>* lists;
  };

  /// `index` counts on through a batch.
  Line line(int64_t index) const {
    const int64_t rows = std::ssize(axes_[1].places);
    const Place z = axes_[0].places[index % lines() / rows];
    const Place y = axes_[1].places[index % rows];
    return {index / lines() * example_size_ + z.anchor + y.anchor,
            &lists_[(z.kind * axes_[1].kinds + y.kind) * axes_[2].kinds]};
  }

  std::span<const Place> places_on_line() const { return axes_[2].places; }

 private:
  struct Axis {
    std::vector<Place> places;
    int64_t kinds = 0;
  };

  std::array<Axis, 3> axes_;
  std::vector<std::vector<Reach>> lists_;  ///< By the kinds on the three axes.

  int64_t example_size_;  ///< Of the tensor that is read.
};

}  // namespace convolt::cpu
