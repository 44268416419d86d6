#include <numeric>

#include "backends/cpu/scratch.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "ops/nn/group_norm.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/group_norm.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

/// Shares a tensor among threads in slabs, parts of one example each, so that a batch of one keeps
/// them all busy too. `at` is an element's offset, and `column` that of its channel in a table with
/// a row for each example.
class Slabs {
 public:
  Slabs(const Problem& problem, Team team, ScratchPlan& scratch)
      : e_(problem.input().extents()),
        team_(team.for_elements(3 * e_.size())),
        per_example_(ceil_div<int64_t>(team_.size(), e_.batch)),
        partials_(scratch.add<double>(e_.channels, e_.batch * per_example_)) {}

  /// Calls `visit(at, column, channel, io)` for each vector.
  template <class Visitor>
  void map(const Visitor& visit) const {
    for_each_slab([&](int64_t, int64_t first_column, int64_t begin, int64_t end) {
      for (int64_t at = begin; at < end; at += e_.channels) {
        for_each_vector(0, e_.channels, [=](int64_t c, auto io) CONVOLT_INLINE {
          visit(at + c, first_column + c, c, io);
        });
      }
    });
  }

  /// Fills the table `totals` with the sums of `term(at, column, io)` over the positions.
  template <class Term>
  void sum(void* scratch, double* totals, const Term& term) const {
    const int64_t step = 64 * e_.channels;  // Few enough rows for sums in float32.
    for_each_slab([&](int64_t slab, int64_t first_column, int64_t begin, int64_t end) {
      double* partial = partials_.in(scratch, slab);
      std::fill_n(partial, e_.channels, 0.0);
      for (int64_t first = begin; first < end; first += step) {
        for_each_vector(0, e_.channels, [&](int64_t c, auto io) CONVOLT_INLINE {
          Vec some = zeros();
          for (int64_t at = first; at < std::min(first + step, end); at += e_.channels)
            some += term(at + c, first_column + c, io);
          float values[lanes];
          AllLanes::store(some, values);
          for (int64_t i = 0; i < std::min(lanes, e_.channels - c); ++i)
            partial[c + i] += values[i];
        });
      }
    });
    std::fill_n(totals, e_.batch * e_.channels, 0.0);
    for (int64_t slab = 0; slab < e_.batch * per_example_; ++slab) {
      double* row = totals + slab / per_example_ * e_.channels;
      for (int64_t c = 0; c < e_.channels; ++c) row[c] += partials_.in(scratch, slab)[c];
    }
  }

 private:
  template <class Visitor>
  void for_each_slab(const Visitor& visit) const {
    team_.share(e_.batch * per_example_, [&](Share slabs) {
      for (int64_t slab = slabs.begin; slab < slabs.end; ++slab) {
        const auto start = [&](int64_t index) {
          return index * e_.positions / per_example_ * e_.channels;
        };
        visit(slab, slab / per_example_ * e_.channels, start(slab), start(slab + 1));
      }
    });
  }

  Extents e_;
  Team team_;
  int64_t per_example_;
  Slot<double> partials_;
};

/// A table's columns, in groups of neighbours.
struct Groups {
  int64_t columns, width, size;  ///< `size` counts one group's elements in the tensor.
  Extents e;

  explicit Groups(const Problem& problem) : e(problem.input().extents()) {
    columns = e.batch * e.channels;
    width = e.channels / problem.attrs.get<GroupNormSettings>().groups;
    size = width * e.positions;
  }

  /// Gives each column its group's first element.
  void find_pivots(const float* x, float* pivots) const {
    for (int64_t first = 0; first < columns; first += width) {
      std::fill_n(pivots + first, width, x[e.offset(first / e.channels, first % e.channels, 0)]);
    }
  }

  /// Gives each column the mean over its group's elements, from the columns' totals.
  void average(const double* totals, float* means) const {
    for (int64_t first = 0; first < columns; first += width) {
      const double total = std::accumulate(totals + first, totals + first + width, 0.0);
      std::fill_n(means + first, width, static_cast<float>(total / size));
    }
  }
};

}  // namespace

Kernel group_norm(const Problem& problem, Team team) {
  ScratchPlan plan;
  const Slabs slabs(problem, team, plan);
  const Groups groups(problem);
  const Slot<double> sums = plan.add<double>(groups.columns);
  const Slot<float> tables = plan.add(groups.columns, 3);
  const auto eps = static_cast<float>(problem.attrs.get<GroupNormSettings>().eps);
  return {[=](const Launch& launch) {
            const auto* x = launch.input<float>(GroupNorm::x);
            const auto* weight = launch.input<float>(GroupNorm::weight);
            const auto* bias = launch.input<float>(GroupNorm::bias);
            auto* y = launch.output<float>(GroupNorm::y);
            auto* moments = launch.output<float>(GroupNorm::moments);
            double* totals = sums.in(launch.scratch);
            float* mean = tables.in(launch.scratch, 0);
            float* scale = tables.in(launch.scratch, 1);
            float* pivot = tables.in(launch.scratch, 2);
            const auto shifted = [=](int64_t at, int64_t column, auto io) CONVOLT_INLINE {
              return io.load(x + at) - io.load(pivot + column);
            };
            const auto centred = [=](int64_t at, int64_t column, auto io) CONVOLT_INLINE {
              return shifted(at, column, io) - io.load(mean + column);
            };

            groups.find_pivots(x, pivot);
            slabs.sum(launch.scratch, totals, shifted);
            groups.average(totals, mean);
            slabs.sum(launch.scratch, totals,
                      [=](int64_t at, int64_t column, auto io) CONVOLT_INLINE {
                        return centred(at, column, io) * centred(at, column, io);
                      });
            groups.average(totals, scale);
            for (int64_t column = 0; column < groups.columns; ++column) {
              scale[column] = 1 / std::sqrt(scale[column] + eps);
              moments[column / groups.width * 2] = mean[column];
              moments[column / groups.width * 2 + 1] = scale[column];
            }
            slabs.map([=](int64_t at, int64_t column, int64_t c, auto io) CONVOLT_INLINE {
              const Vec normal = centred(at, column, io) * io.load(scale + column);
              io.store(hn::MulAdd(normal, io.load(weight + c), io.load(bias + c)), y + at);
            });
          },
          plan.bytes()};
}

Kernel group_norm_grad(const Problem& problem, Team team) {
  ScratchPlan plan;
  const Slabs slabs(problem, team, plan);
  const Groups groups(problem);
  const int64_t channels = problem.input().shape[1];
  const Slot<double> sums = plan.add<double>(groups.columns);
  const Slot<float> tables = plan.add(groups.columns, 5);
  return {
      [=](const Launch& launch) {
        const auto* dy = launch.input<float>(GroupNormGrad::dy);
        const auto* x = launch.input<float>(GroupNormGrad::x);
        const auto* weight = launch.input<float>(GroupNormGrad::weight);
        const auto* moments = launch.input<float>(GroupNormGrad::moments);
        auto* dx = launch.output<float>(GroupNormGrad::dx);
        double* totals = sums.in(launch.scratch);
        float* mean = tables.in(launch.scratch, 0);
        float* scale = tables.in(launch.scratch, 1);
        float* through_mean = tables.in(launch.scratch, 2);
        float* through_scale = tables.in(launch.scratch, 3);
        float* pivot = tables.in(launch.scratch, 4);
        groups.find_pivots(x, pivot);
        for (int64_t column = 0; column < groups.columns; ++column) {
          mean[column] = moments[column / groups.width * 2];
          scale[column] = moments[column / groups.width * 2 + 1];
        }
        const auto normal = [=](int64_t at, int64_t column, auto io) CONVOLT_INLINE {
          const Vec shifted = io.load(x + at) - io.load(pivot + column);
          return (shifted - io.load(mean + column)) * io.load(scale + column);
        };
        // Each of the two sums leads to a parameter's gradient, and with the weights to a part of
        // dx.
        const auto hand_on = [&](float* gradient, float* through) {
          std::fill_n(gradient, channels, 0.0F);
          for (int64_t column = 0; column < groups.columns; ++column) {
            gradient[column % channels] += static_cast<float>(totals[column]);
            totals[column] *= weight[column % channels];
          }
          groups.average(totals, through);
        };

        slabs.sum(launch.scratch, totals,
                  [=](int64_t at, int64_t, auto io) CONVOLT_INLINE { return io.load(dy + at); });
        hand_on(launch.output<float>(GroupNormGrad::dbias), through_mean);
        slabs.sum(launch.scratch, totals, [=](int64_t at, int64_t column, auto io) CONVOLT_INLINE {
          return io.load(dy + at) * normal(at, column, io);
        });
        hand_on(launch.output<float>(GroupNormGrad::dweight), through_scale);
        slabs.map([=](int64_t at, int64_t column, int64_t c, auto io) CONVOLT_INLINE {
          const Vec through = hn::MulAdd(normal(at, column, io), io.load(through_scale + column),
                                         io.load(through_mean + column));
          io.store(io.load(scale + column) * (io.load(weight + c) * io.load(dy + at) - through),
                   dx + at);
        });
      },
      plan.bytes()};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
namespace {

CONVOLT_DISPATCH(group_norm)
CONVOLT_DISPATCH(group_norm_grad)

const KernelDefs kernels{{&group_norm_op, group_norm}, {&group_norm_grad_op, group_norm_grad}};

}  // namespace
}  // namespace convolt::cpu
#endif
