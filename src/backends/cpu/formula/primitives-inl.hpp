#if defined(CONVOLT_CPU_PRIMITIVES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_PRIMITIVES_INL
#undef CONVOLT_CPU_PRIMITIVES_INL
#else
#define CONVOLT_CPU_PRIMITIVES_INL
#endif

#include <utility>

#include "backends/cpu/vector/functions-inl.hpp"
#include "ir/formula.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

/// One primitive's pass over a tile.
struct Pass {
  const float* sources[4];
  int64_t steps[4];  ///< From one vector to the next: 0 for a source that is uniform.
  float* target;
  int64_t count;       ///< Of the target's floats.
  int64_t width;       ///< Of the rows that a reduction reads.
  const float* ahead;  ///< So many floats from here on are fetched into the cache.
};

template <std::size_t... I, class Function>
HWY_INLINE void map_vectors(std::index_sequence<I...>, Pass pass, const Function& function) {
  const auto one = [&](int64_t i, auto io) CONVOLT_INLINE {
    io.store(function(io.load(pass.sources[I])...), pass.target + i);
    ((pass.sources[I] += pass.steps[I]), ...);
  };
  int64_t i = 0;
  for (; i + 2 * lanes <= pass.count; i += 2 * lanes) {
    CONVOLT_UNROLL for (int64_t line = 0; line < 2 * lanes; line += 16)
        __builtin_prefetch(pass.ahead + i + line, 0, 2);
    one(i, AllLanes());
    one(i + lanes, AllLanes());
  }
  for_each_vector(i, pass.count, one);
}

template <std::size_t Arity, class Function>
HWY_INLINE void map(const Pass& pass, const Function& function) {
  map_vectors(std::make_index_sequence<Arity>(), pass, function);
}

/// Combines each row's vectors in four chains, which also keeps a sum's rounding errors small.
template <class Combine, class Finish>
HWY_INLINE void reduce_rows(const Pass pass, float neutral, const Combine& combine,
                            const Finish& finish) {
  for (int64_t row = 0; row < pass.count; ++row) {
    const float* x = pass.sources[0] + row * pass.width;
    Vec chains[4] = {splat(neutral), splat(neutral), splat(neutral), splat(neutral)};
    int64_t i = 0;
    for (; i + 4 * lanes <= pass.width; i += 4 * lanes) {
      CONVOLT_UNROLL for (int c = 0; c < 4; ++c) chains[c] =
          combine(chains[c], AllLanes::load(x + i + c * lanes));
    }
    Vec all = combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
    for_each_vector(i, pass.width, [&](int64_t at, auto io) CONVOLT_INLINE {
      all = combine(all, io.fill(io.load(x + at), splat(neutral)));
    });
    pass.target[row] = hn::GetLane(finish(all));
  }
}

/// A lambda of vectors that is inlined.
#define CONVOLT_OF(...) [](__VA_ARGS__) CONVOLT_INLINE

inline void run_pass(Primitive primitive, const Pass& pass) {
  switch (primitive) {
    case Primitive::input:
    case Primitive::constant:
    case Primitive::channel: return;  // These aren't computed.
    case Primitive::exp:
      return map<1>(
          pass, CONVOLT_OF(Vec a) { return exponential(a); });
    case Primitive::expm1:
      return map<1>(
          pass, CONVOLT_OF(Vec a) {
            return hn::IfThenElse(hn::Abs(a) < splat(1), hn::Expm1(floats, a),
                                  exponential(a) - splat(1));
          });
    case Primitive::log:
      return map<1>(
          pass, CONVOLT_OF(Vec a) { return logarithm(a); });
    case Primitive::rsqrt:
      return map<1>(
          pass, CONVOLT_OF(Vec a) { return splat(1) / hn::Sqrt(a); });
    case Primitive::sqrt:
      return map<1>(
          pass, CONVOLT_OF(Vec a) { return hn::Sqrt(a); });
    case Primitive::floor:
      return map<1>(
          pass, CONVOLT_OF(Vec a) { return hn::Floor(a); });
    case Primitive::tanh:
      return map<1>(
          pass, CONVOLT_OF(Vec a) { return keep_nan(a, hn::Tanh(floats, a)); });
    case Primitive::sigmoid:
      return map<1>(
          pass, CONVOLT_OF(Vec a) { return logistic(a); });
    case Primitive::softplus:
      return map<1>(
          pass, CONVOLT_OF(Vec a) {
            return hn::IfThenZeroElse(a < zeros(), a) +
                   hn::Log1p(floats, exponential(hn::Neg(hn::Abs(a))));
          });
    case Primitive::normal_cdf:
      return map<1>(
          pass, CONVOLT_OF(Vec a) { return normal_cdf(a, bell(a)); });
    case Primitive::add:
      return map<2>(
          pass, CONVOLT_OF(Vec a, Vec b) { return a + b; });
    case Primitive::subtract:
      return map<2>(
          pass, CONVOLT_OF(Vec a, Vec b) { return a - b; });
    case Primitive::multiply:
      return map<2>(
          pass, CONVOLT_OF(Vec a, Vec b) { return a * b; });
    case Primitive::divide:
      return map<2>(
          pass, CONVOLT_OF(Vec a, Vec b) { return a / b; });
    case Primitive::remainder:
      return map<2>(
          pass, CONVOLT_OF(Vec a, Vec b) {
            float values[2][lanes];
            AllLanes::store(a, values[0]);
            AllLanes::store(b, values[1]);
            for (int64_t i = 0; i < lanes; ++i)
              values[0][i] = std::fmod(values[0][i], values[1][i]);
            return AllLanes::load(values[0]);
          });
    case Primitive::if_less:
      return map<4>(
          pass, CONVOLT_OF(Vec a, Vec b, Vec c, Vec d) { return hn::IfThenElse(a < b, c, d); });
    case Primitive::if_at_most:
      return map<4>(
          pass, CONVOLT_OF(Vec a, Vec b, Vec c, Vec d) { return hn::IfThenElse(a <= b, c, d); });
    case Primitive::if_equal:
      return map<4>(
          pass, CONVOLT_OF(Vec a, Vec b, Vec c, Vec d) { return hn::IfThenElse(a == b, c, d); });
    case Primitive::sum_channels:
      return reduce_rows(
          pass, 0, CONVOLT_OF(Vec a, Vec b) { return a + b; },
          CONVOLT_OF(Vec a) { return hn::SumOfLanes(floats, a); });
    case Primitive::max_channels:
      return reduce_rows(
          pass, -INFINITY, CONVOLT_OF(Vec a, Vec b) { return hn::Max(a, b); },
          CONVOLT_OF(Vec a) { return hn::MaxOfLanes(floats, a); });
  }
}

#undef CONVOLT_OF

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
