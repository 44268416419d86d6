// Runs any formula, tile by tile.

#include <numeric>

#include "backends/cpu/formula/tile_program.hpp"
#include "backends/cpu/scratch.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/formula/formula.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/formula/primitives-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

using Action = TileProgram::Action;
using Step = TileProgram::Step;

/// Running sums start again after so many tiles, to keep their rounding errors small.
constexpr int64_t tiles_in_a_run = 128;

/// Where the `index`th turn of some loops leads an operand.
int64_t offset_in(std::span<const Loop> loops, int64_t index, std::size_t operand) {
  int64_t offset = 0;
  for (auto loop = loops.rbegin(); loop != loops.rend() && index > 0; index /= (loop++)->size)
    offset += index % loop->size * loop->strides[operand];
  return offset;
}

void copy_floats(const float* from, int64_t count, float* to) {
  for_each_vector(0, count,
                  [=](int64_t i, auto io) CONVOLT_INLINE { io.store(io.load(from + i), to + i); });
}

/// A TileProgram with its division of the work and its scratch memory.
struct Plan : TileProgram {
  Plan(const Problem& problem, Team all)
      : TileProgram(TileProgram::of(problem, lanes)),
        first_output(std::ssize(problem.inputs)),
        team(all.for_elements(element_count(domain_of(problem)) * (1 + std::ssize(steps) / 2))),
        blocks(ceil_div(nest.columns.size, width)),
        tiles_in_line(ceil_div(nest.rows.back().size, rows)),
        tiles(nest.row_count() / nest.rows.back().size * tiles_in_line),
        parts(nest.group_count() * blocks < 8 * team.size() ? team.size() : 1) {
    for (const Step& step : steps) {
      if (step.action == Action::accumulate) sums.push_back(step);
    }
    registers = scratch.add(register_floats, team.size());
    places = scratch.add<float*>(std::ssize(values), team.size());
    origins = scratch.add<const float*>(std::ssize(values), team.size());
    corners = scratch.add<float*>(std::ssize(nest.columns.strides), team.size());
    partial_sums = scratch.add<double>(parts > 1 ? nest.group_count() * nest.columns.size : width,
                                       (parts > 1 ? parts : team.size()) * std::ssize(sums));
  }

  int64_t first_output;  ///< Among the operands.
  Team team;
  int64_t blocks;  ///< Of columns.
  int64_t tiles_in_line;
  int64_t tiles;  ///< In one block of one group.
  int64_t parts;  ///< That those are summed in. More than one if the groups are too few to share.
  std::vector<Step> sums;

  ScratchPlan scratch;
  Slot<float> registers;
  Slot<float*> places;
  Slot<const float*> origins;
  Slot<float*> corners;
  Slot<double> partial_sums;  ///< By sum, and then by part or else by thread.

  float* address(const Launch& launch, int64_t operand) const {
    return static_cast<float*>(operand < first_output ? launch.inputs[operand]
                                                      : launch.outputs[operand - first_output]);
  }

  /// Where the sums of one part of one block of a group are gathered.
  double* partial(const Launch& launch, std::size_t sum, int64_t part, int64_t group, int64_t block,
                  int member) const {
    const auto index = static_cast<int64_t>(sum);
    if (parts == 1) return partial_sums.in(launch.scratch, index * team.size() + member);
    return partial_sums.in(launch.scratch, index * parts + part) + group * nest.columns.size +
           block * width;
  }

  float* total(const Launch& launch, std::size_t sum, int64_t group) const {
    return address(launch, sums[sum].operand) + offset_in(nest.groups, group, sums[sum].operand);
  }
};

/// One thread's state.
class Worker {
 public:
  Worker(const Plan& plan, const Launch& launch, int member)
      : plan_(plan),
        launch_(launch),
        member_(member),
        places_(plan.places.in(launch.scratch, member)),
        origins_(plan.origins.in(launch.scratch, member)),
        corners_(plan.corners.in(launch.scratch, member)) {
    float* registers = plan.registers.in(launch.scratch, member);
    for (std::size_t i = 0; i < plan.values.size(); ++i) {
      places_[i] = registers + std::max<int64_t>(plan.values[i].offset, 0);
      origins_[i] = nullptr;
    }
    for (const auto& [value, number] : plan.constants) std::fill_n(places_[value], lanes, number);
    for (int64_t row = 0; plan.channel >= 0 && row < plan.rows; ++row) {
      float* indices = places_[plan.channel] + row * plan.width;
      std::iota(indices, indices + plan.width, 0.0F);
    }
  }

  void run_tile(int64_t group, int64_t block, int64_t tile) {
    const LoopNest& nest = plan_.nest;
    const int64_t line_size = nest.rows.back().size;
    const int64_t first = tile % plan_.tiles_in_line * plan_.rows;
    const int64_t row = tile / plan_.tiles_in_line * line_size + first;
    rows_ = std::min(plan_.rows, line_size - first);
    width_ = width_of(block);
    for (int64_t i = 0; i < std::ssize(nest.columns.strides); ++i) {
      corners_[i] = plan_.address(launch_, i) + offset_in(nest.groups, group, i) +
                    offset_in(nest.rows, row, i) + block * plan_.width * nest.columns.strides[i];
    }
    for (const Step& step : plan_.steps) run(step);
  }

  /// Runs a part of the tiles of one block of one group, and writes their sums.
  void sum_tiles(int64_t group, int64_t block, int64_t part) {
    const auto for_each_sum = [&](const auto& body) {
      for (std::size_t i = 0; i < plan_.sums.size(); ++i) {
        const bool wide = plan_.sums[i].is_wide;
        // A narrow sum is the same in every block.
        if (wide || block == 0)
          body(i, plan_.partial(launch_, i, part, group, block, member_),
               wide ? width_of(block) : 1);
      }
    };
    for_each_sum([](std::size_t, double* totals, int64_t width) { std::fill_n(totals, width, 0); });
    const int64_t end = plan_.tiles * (part + 1) / plan_.parts;
    for (int64_t tile = plan_.tiles * part / plan_.parts; tile < end;) {
      for (const Step& sum : plan_.sums)
        std::fill_n(places_[sum.target], plan_.rows * (sum.is_wide ? plan_.width : 1), 0);
      for (const int64_t stop = std::min(end, tile + tiles_in_a_run); tile < stop; ++tile)
        run_tile(group, block, tile);
      for_each_sum([&](std::size_t i, double* totals, int64_t width) {
        const float* running = places_[plan_.sums[i].target];
        for (int64_t row = 0; row < plan_.rows; ++row, running += width) {
          for (int64_t c = 0; c < width; ++c) totals[c] += running[c];
        }
      });
    }
    if (plan_.parts > 1) return;
    for_each_sum([&](std::size_t i, const double* totals, int64_t width) {
      std::copy_n(totals, width, plan_.total(launch_, i, group) + block * plan_.width);
    });
  }

 private:
  int64_t width_of(int64_t block) const {
    return std::min(plan_.width, plan_.nest.columns.size - block * plan_.width);
  }

  void run(const Step& step) {
    const int64_t width = step.is_wide ? width_ : 1;
    const auto stride = [&] { return plan_.nest.rows.back().strides[step.operand]; };
    const auto source = [&] { return places_[step.sources[0]]; };
    const auto source_stride = [&] { return plan_.values[step.sources[0]].is_uniform ? 0 : width; };
    switch (step.action) {
      case Action::point: places_[step.target] = corners_[step.operand]; return;
      case Action::gather:
        return copy(rows_, width, corners_[step.operand], stride(), places_[step.target], width);
      case Action::repeat:
        if (std::exchange(origins_[step.target], corners_[step.operand]) == corners_[step.operand])
          return;
        return copy(plan_.rows, width, corners_[step.operand], 0, places_[step.target], width);
      case Action::spread: return spread(step);
      case Action::compute: return compute(step);
      case Action::scatter:
        return copy(rows_, width, source(), source_stride(), corners_[step.operand], stride());
      case Action::accumulate:
        return run_pass(Primitive::add, {{places_[step.target], source()},
                                         {lanes, source_stride() == 0 ? 0 : lanes},
                                         places_[step.target],
                                         rows_ * width,
                                         0,
                                         source()});
    }
  }

  static void copy(int64_t rows, int64_t width, const float* from, int64_t from_stride, float* to,
                   int64_t to_stride) {
    for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
      if (width == 1) {
        *to = *from;
      } else {
        copy_floats(from, width, to);
      }
    }
  }

  void spread(const Step& step) {
    const float* from = places_[step.sources[0]];
    const int64_t stride = plan_.values[step.sources[0]].is_uniform ? 0 : 1;
    const int64_t width = plan_.values[step.target].is_uniform ? lanes : width_;
    float* to = places_[step.target];
    for (int64_t row = 0, rows = rows_; row < rows; ++row, to += width) {
      const Vec value = splat(from[row * stride]);
      for (int64_t i = 0; i < width; i += lanes) AllLanes::store(value, to + i);
    }
  }

  void compute(const Step& step) {
    Pass pass{.target = places_[step.target],
              .count = rows_ * (step.is_wide ? width_ : 1),
              .width = width_};
    pass.ahead = step.operand < 0 ? pass.target : corners_[step.operand] + pass.count;
    for (std::size_t i = 0; i < step.sources.size(); ++i) {
      pass.sources[i] = places_[step.sources[i]];
      pass.steps[i] = plan_.values[step.sources[i]].is_uniform ? 0 : lanes;
    }
    run_pass(step.primitive, pass);
  }

  const Plan& plan_;
  const Launch& launch_;
  int member_;
  float** places_;         ///< By value: where it lies in this tile.
  const float** origins_;  ///< By value: what it has last repeated.
  float** corners_;        ///< By operand: the tile's first element.
  int64_t rows_ = 0;
  int64_t width_ = 0;
};

void run_without_sums(const Plan& plan, const Launch& launch) {
  plan.team.share(plan.tiles * plan.blocks, [&](Share share) {
    Worker worker(plan, launch, share.member);
    for (int64_t i = share.begin; i < share.end; ++i)
      worker.run_tile(0, i % plan.blocks, i / plan.blocks);
  });
}

void run_with_sums(const Plan& plan, const Launch& launch) {
  const int64_t items = plan.nest.group_count() * plan.blocks;
  plan.team.share(plan.parts * items, [&](Share share) {
    Worker worker(plan, launch, share.member);
    for (int64_t i = share.begin; i < share.end; ++i)
      worker.sum_tiles(i % items / plan.blocks, i % plan.blocks, i / items);
  });
  for (std::size_t sum = 0; plan.parts > 1 && sum < plan.sums.size(); ++sum) {
    const int64_t width = plan.sums[sum].is_wide ? plan.nest.columns.size : 1;
    for (int64_t group = 0; group < plan.nest.group_count(); ++group) {
      double* totals = plan.partial(launch, sum, 0, group, 0, 0);
      for (int64_t part = 1; part < plan.parts; ++part)
        std::transform(totals, totals + width, plan.partial(launch, sum, part, group, 0, 0), totals,
                       std::plus());
      std::copy_n(totals, width, plan.total(launch, sum, group));
    }
  }
}

}  // namespace

Kernel formula_kernel(const Problem& problem, Team team) {
  const auto plan = std::make_shared<const Plan>(problem, team);
  const auto run = plan->sums.empty() ? run_without_sums : run_with_sums;
  return {[plan, run](const Launch& launch) { run(*plan, launch); }, plan->scratch.bytes()};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
CONVOLT_DISPATCH(formula_kernel)
}  // namespace convolt::cpu
#endif
