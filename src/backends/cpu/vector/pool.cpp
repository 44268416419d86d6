#include "ops/nn/pool.hpp"
#include "backends/cpu/stencil.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/pool.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

using Reaches = std::span<const Stencil::Reach>;
using Direction = Stencil::Direction;

/// The geometry of a pooling or of its gradient, and the loop over what it writes.
class Pooling {
 public:
  Pooling(const Problem& problem, Direction direction, Team team)
      : Pooling(problem.attrs, direction == Direction::forward ? problem.input() : problem.output(),
                direction, team) {}

  const Window& window() const { return window_; }

  /// Calls `body(target, anchor, reaches, io)` for each vector; see `Stencil`.
  template <class Body>
  void sweep(const Body& body) const {
    team_.share(x_.batch * stencil_.lines(), [&](Share share) {
      const Body own = body;
      const int64_t channels = x_.channels;
      const std::span places = stencil_.places_on_line();
      int64_t target = share.begin * std::ssize(places) * channels;
      for (int64_t index = share.begin; index < share.end; ++index) {
        const Stencil::Line line = stencil_.line(index);
        for (const Stencil::Place place : places) {
          const Reaches reaches = line.lists[place.kind];
          for_each_vector(0, channels, [&](int64_t c, auto io) CONVOLT_INLINE {
            own(target + c, line.anchor + place.anchor + c, reaches, io);
          });
          target += channels;
        }
      }
    });
  }

  /// Multiplies each pixel of a tensor shaped like the output by its entry of `factors`.
  void scale(const float* from, const std::vector<float>& factors, float* to) const {
    team_.share(x_.batch * window_.outputs(), [&](Share share) {
      for (int64_t row = share.begin; row < share.end; ++row) {
        const Vec factor = splat(factors[row % factors.size()]);
        for_each_vector(row * x_.channels, (row + 1) * x_.channels,
                        [&](int64_t i, auto io)
                            CONVOLT_INLINE { io.store(io.load(from + i) * factor, to + i); });
      }
    });
  }

 private:
  Pooling(const Attrs& attrs, const TensorType& x, Direction direction, Team team)
      : x_(x.extents()),
        window_(attrs.get<PoolSettings>().window),
        stencil_(window_, direction, x_.channels),
        team_(team.for_elements(2 * x.size())) {}

  Extents x_;
  Window window_;
  Stencil stencil_;
  Team team_;
};

/// Winners travel in float lanes: bytes by their value, and 32-bit ones by their bits.
template <class Winner>
struct Taps {
  using Stored = std::conditional_t<sizeof(Winner) == 1, uint8_t, float>;

  static HWY_INLINE Vec of(int64_t tap) {
    const auto whole = hn::Set(Integers(), static_cast<int32_t>(tap));
    return sizeof(Winner) == 1 ? hn::ConvertTo(floats, whole) : hn::BitCast(floats, whole);
  }

  static HWY_INLINE Mask equal(Vec a, Vec b) {
    return hn::RebindMask(floats, hn::BitCast(Integers(), a) == hn::BitCast(Integers(), b));
  }
};

template <class T>
void find_maxima(const Pooling& pooling, bool ignore_nan, const Launch& launch) {
  const auto* x = launch.input<float>();
  auto* y = launch.output<float>(0);
  auto* winners = launch.output<typename T::Stored>(1);
  pooling.sweep([=](int64_t target, int64_t anchor, Reaches reaches, auto io) CONVOLT_INLINE {
    Vec best = splat(-INFINITY);
    Vec winner = T::of(0);
    if (!reaches.empty()) {
      best = io.load(x + anchor);
      winner = T::of(reaches.front().tap);
      for (const Stencil::Reach& reach : reaches.subspan(1)) {
        const Vec value = io.load(x + anchor + reach.offset);
        const Mask better = beats(value, best, ignore_nan);
        best = hn::IfThenElse(better, value, best);
        winner = hn::IfThenElse(better, T::of(reach.tap), winner);
      }
    }
    io.store(best, y + target);
    if (winners != nullptr) io.store(winner, winners + target);
  });
}

template <class T>
void route_to_winners(const Pooling& pooling, const Launch& launch) {
  const auto* dy = launch.input<float>(0);
  const auto* winners = launch.input<typename T::Stored>(1);
  auto* dx = launch.output<float>();
  pooling.sweep([=](int64_t target, int64_t anchor, Reaches reaches, auto io) CONVOLT_INLINE {
    Vec sum = zeros();
    for (const Stencil::Reach& reach : reaches) {
      const int64_t at = anchor + reach.offset;
      sum +=
          hn::IfThenElseZero(T::equal(io.load(winners + at), T::of(reach.tap)), io.load(dy + at));
    }
    io.store(sum, dx + target);
  });
}

void sum_reaches(const Pooling& pooling, const float* from, float factor, float* to) {
  pooling.sweep([=](int64_t target, int64_t anchor, Reaches reaches, auto io) CONVOLT_INLINE {
    Vec sum = zeros();
    for (const Stencil::Reach& reach : reaches) sum += io.load(from + anchor + reach.offset);
    io.store(sum * splat(factor), to + target);
  });
}

/// One over the divisor of each output of an average; a single entry if all are equal.
std::vector<float> average_factors(const Window& w, bool count_padding) {
  std::vector<float> factors;
  for (int64_t z = 0; z < w.depth.out; ++z) {
    for (int64_t y = 0; y < w.height.out; ++y) {
      const int64_t area = w.depth.count(z, count_padding) * w.height.count(y, count_padding);
      for (int64_t x = 0; x < w.width.out; ++x) {
        factors.push_back(1 / static_cast<float>(area * w.width.count(x, count_padding)));
      }
    }
  }
  const bool equal = std::ranges::count(factors, factors[0]) == std::ssize(factors);
  return equal ? std::vector{factors[0]} : factors;
}

}  // namespace

Kernel max_pool(const Problem& problem, Team team) {
  const Pooling pooling(problem, Direction::forward, team);
  const bool ignore_nan = problem.attrs.get<PoolSettings>().ignore_nan;
  const auto find = winner_type(pooling.window()) == DType::u8 ? find_maxima<Taps<uint8_t>>
                                                               : find_maxima<Taps<int32_t>>;
  return {[=](const Launch& launch) { find(pooling, ignore_nan, launch); }};
}

Kernel max_pool_grad(const Problem& problem, Team team) {
  const Pooling pooling(problem, Direction::backward, team);
  const auto route = winner_type(pooling.window()) == DType::u8 ? route_to_winners<Taps<uint8_t>>
                                                                : route_to_winners<Taps<int32_t>>;
  return {[=](const Launch& launch) { route(pooling, launch); }};
}

Kernel avg_pool(const Problem& problem, Team team) {
  const Pooling pooling(problem, Direction::forward, team);
  const std::vector factors =
      average_factors(pooling.window(), problem.attrs.get<PoolSettings>().count_padding);
  return {[=](const Launch& launch) {
    auto* y = launch.output<float>();
    sum_reaches(pooling, launch.input<float>(), factors.size() == 1 ? factors[0] : 1, y);
    if (factors.size() > 1) pooling.scale(y, factors, y);
  }};
}

Kernel avg_pool_grad(const Problem& problem, Team team) {
  const Pooling pooling(problem, Direction::backward, team);
  const std::vector factors =
      average_factors(pooling.window(), problem.attrs.get<PoolSettings>().count_padding);
  const auto run = [=](const Launch& launch) {
    const auto* dy = launch.input<float>();
    auto* dx = launch.output<float>();
    if (factors.size() == 1) return sum_reaches(pooling, dy, factors[0], dx);
    auto* scaled = static_cast<float*>(launch.scratch);
    pooling.scale(dy, factors, scaled);
    sum_reaches(pooling, scaled, 1, dx);
  };
  return {run, factors.size() == 1 ? 0 : problem.input().bytes()};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {

CONVOLT_DISPATCH(max_pool)

namespace {

CONVOLT_DISPATCH(max_pool_grad)
CONVOLT_DISPATCH(avg_pool)
CONVOLT_DISPATCH(avg_pool_grad)

const KernelDefs kernels{{&max_pool_op, max_pool},
                         {&max_pool_grad_op, max_pool_grad},
                         {&avg_pool_op, avg_pool},
                         {&avg_pool_grad_op, avg_pool_grad}};

}  // namespace
}  // namespace convolt::cpu
#endif
