#include <algorithm>

#include "backends/cpu/vector/kernels.hpp"
#include "ops/tensor/concat.hpp"
#include "ops/tensor/rearrange.hpp"
#include "ops/tensor/strided.hpp"

namespace convolt::cpu {
namespace {

void copy_rows(Share rows, int64_t width, const float* from, int64_t from_pitch, float* to,
               int64_t to_pitch) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    std::copy_n(from + row * from_pitch, width, to + row * to_pitch);
  }
}

Kernel concat(const Problem& problem, Team team) {
  const Extents whole = problem.output().extents();
  Ints widths;
  for (const TensorType& part : problem.inputs) widths.push_back(part.extents().channels);
  return {[=](const Launch& launch) {
    team.for_elements(2 * whole.size()).share(whole.rows(), [&](Share rows) {
      auto* y = launch.output<float>();
      for (int slot = 0; slot < std::ssize(widths); y += widths[slot++]) {
        copy_rows(rows, widths[slot], launch.input<float>(slot), widths[slot], y, whole.channels);
      }
    });
  }};
}

Kernel slice(const Problem& problem, Team team) {
  const int64_t pitch = problem.input().extents().channels;
  const Extents part = problem.output().extents();
  const int64_t first = problem.attrs.get<SliceSettings>().first;
  return {[=](const Launch& launch) {
    team.for_elements(2 * part.size()).share(part.rows(), [&](Share rows) {
      copy_rows(rows, part.channels, launch.input<float>() + first, pitch, launch.output<float>(),
                part.channels);
    });
  }};
}

/// One of the two innermost loops of a copy.
struct Run {
  int64_t length = 1;
  Walk::Offsets step;
};

/// Takes an index apart once for each plane of the walk's last two axes, or for a piece of one.
template <class Bits>
Kernel copy_of(const Problem& problem, Team team) {
  const Walk walk =
      Walk::of(problem.input().shape, strides_of(problem.input()), strides_of(problem.output()));
  const Run line{walk.sizes[walk.rank - 1], walk.steps[walk.rank - 1]};
  const Run plane =
      walk.rank > 1 ? Run{walk.sizes[walk.rank - 2], walk.steps[walk.rank - 2]} : Run{};
  const auto copy_lines = [=](const Bits* from, Bits* to, int64_t count) {
    Run inner = line;
    Run outer{count, plane.step};
    if (inner.length < 8 && outer.length > inner.length) std::swap(inner, outer);
    for (int64_t o = 0; o < outer.length; ++o, from += outer.step.source, to += outer.step.target) {
      if (inner.step.source == 1 && inner.step.target == 1) {
        std::copy_n(from, inner.length, to);
        continue;
      }
      for (int64_t i = 0; i < inner.length; ++i)
        to[i * inner.step.target] = from[i * inner.step.source];
    }
  };
  return {[=](const Launch& launch) {
    team.for_elements(2 * walk.size).share(walk.size / line.length, [&](Share lines) {
      constexpr int64_t most_lines =
          256;  // They stay in the cache while it passes over them again.
      for (int64_t first = lines.begin, count = 0; first < lines.end; first += count) {
        count = std::min({lines.end - first, plane.length - first % plane.length, most_lines});
        const Walk::Offsets start = walk.at(first * line.length);
        copy_lines(launch.input<Bits>() + start.source, launch.output<Bits>() + start.target,
                   count);
      }
    });
  }};
}

Kernel copy(const Problem& problem, Team team) {
  const std::size_t size = size_of(problem.input().dtype);
  return (size == 2   ? copy_of<uint16_t>
          : size == 4 ? copy_of<float>
                      : copy_of<double>)(problem, team);
}

Kernel zeros(const Problem& problem, Team) {
  return {[size = problem.output().size()](const Launch& launch) {
    std::fill_n(launch.output<float>(), size, 0.0F);
  }};
}

const KernelDefs kernels{
    {&copy_op, copy, Layouts::any}, {&zeros_op, zeros}, {&concat_op, concat}, {&slice_op, slice}};

}  // namespace
}  // namespace convolt::cpu
