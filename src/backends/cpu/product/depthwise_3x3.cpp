#include "backends/cpu/product/kernels.hpp"
#include "backends/cpu/product/packed_weights.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/product/depthwise_3x3.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/activation-inl.hpp"
#include "backends/cpu/vector/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

using Pass = Product::Pass;

/// Slides a window in registers along lines of pixels, for one vector of channels after the other.
/// The target is the tensor that has a pixel for each place of the window.
class Slider {
 public:
  /// The data gradient at stride 1 is a convolution of dy with mirrored filters.
  explicit Slider(const Product& product)
      : vertical_(product.conv.window.height),
        horizontal_(product.conv.window.width),
        channels_(product.channels()) {
    for (WindowAxis* axis : {&vertical_, &horizontal_}) {
      if (product.pass != Pass::data_grad) break;
      std::swap(axis->in, axis->out);
      axis->before = 2 - axis->before;
    }
    padding_.resize(horizontal_.in * channels_);
  }

  int64_t lines() const { return vertical_.out; }

  /// For each vector of channels, calls `body(c, io, slide)`, where `slide(visit)` calls
  /// `visit(at, window)` for each pixel of this line of the batch. `at` is its place in `target`.
  template <int Stride, class Body>
  HWY_INLINE void along(int64_t line, const float* source, const float* target,
                        const Body body) const {
    const WindowAxis axis = horizontal_;
    const int64_t channels = channels_;
    const int64_t top = vertical_.source(line % vertical_.out, 0);
    const float* image = source + line / vertical_.out * vertical_.in * axis.in * channels;
    const float* rows[3];
    CONVOLT_UNROLL for (int r = 0; r < 3; ++r) {
      const bool inside = top + r >= 0 && top + r < vertical_.in;
      rows[r] = inside ? image + (top + r) * axis.in * channels : padding_.data();
    }
    // These walk in memory order through what the next line needs, which the sliding doesn't.
    const float* next_source = image + (top + 3) * axis.in * channels;
    const float* next_target = target + (line + 1) * axis.out * channels;

    for_each_vector(0, channels, [&](int64_t c, auto io) CONVOLT_INLINE {
      body(c, io, [&](const auto& visit) CONVOLT_INLINE {
        Vec window[9];
        const auto load_column = [&](int column, int64_t x) CONVOLT_INLINE {
          if (HWY_LIKELY(x >= 0 && x < axis.in)) {
            CONVOLT_UNROLL for (int r = 0; r < 3; ++r) {
              window[3 * r + column] = io.load(rows[r] + x * channels + c);
            }
          } else {
            CONVOLT_UNROLL for (int r = 0; r < 3; ++r) window[3 * r + column] = zeros();
          }
        };
        CONVOLT_UNROLL for (int i = Stride; i < 3; ++i) load_column(i, i - Stride - axis.before);
        for (int64_t out = 0; out < axis.out; ++out) {
          CONVOLT_UNROLL for (int i = 0; i < 9; ++i) {
            if (i % 3 + Stride < 3) window[i] = window[i + Stride];
          }
          CONVOLT_UNROLL for (int i = 3 - Stride; i < 3; ++i) {
            load_column(i, out * Stride - axis.before + i);
          }
          CONVOLT_UNROLL for (int i = 0; i < Stride * Stride; ++i, next_source += lanes) {
            __builtin_prefetch(next_source, 0, 2);
          }
          __builtin_prefetch(next_target, 0, 2);
          next_target += lanes;
          visit((line * axis.out + out) * channels + c, window);
        }
      });
    });
  }

 private:
  WindowAxis vertical_;
  WindowAxis horizontal_;
  int64_t channels_;
  std::vector<float> padding_;
};

/// The forward pass or the data gradient, on weights packed as taps × channels.
template <int Stride>
Kernel filter(const Product& product) {
  const Clamp clamp(Activation::of(product.problem.attrs));
  const Smooth smooth(Activation::of(product.problem.attrs));
  const Slider slider(product);
  const Team team = product.team;
  const int64_t lines = product.batch() * slider.lines();
  const int64_t channels = product.channels();
  const int64_t line_size = product.problem.output().size() / lines;
  const bool mirrored = product.pass == Pass::data_grad;
  const auto pack = [=](const float* weights, float* packed) {
    transpose(channels, 9, weights, 9, packed + (mirrored ? 8 * channels : 0),
              mirrored ? -channels : channels);
  };
  const auto run = [=](const Launch& launch, const float* packed) {
    const auto* bias = launch.input<float>(Weighted::bias);
    const auto* residual = launch.input<float>(Weighted::residual);
    auto* y = launch.output<float>();
    const auto body = [=](int64_t c, auto io, const auto& slide) CONVOLT_INLINE {
      Vec weights[9];
      CONVOLT_UNROLL for (int i = 0; i < 9; ++i) weights[i] = io.load(packed + i * channels + c);
      const Vec start = bias == nullptr ? zeros() : io.load(bias + c);
      slide([&](int64_t at, const Vec* window) CONVOLT_INLINE {
        // Two chains of sums, since one of nine would wait on itself.
        Vec sums[2] = {start, residual == nullptr ? zeros() : io.load(residual + at)};
        CONVOLT_UNROLL for (int i = 0; i < 9; ++i) {
          sums[i % 2] = hn::MulAdd(weights[i], window[i], sums[i % 2]);
        }
        io.store(clamp(sums[0] + sums[1]), y + at);
      });
    };
    team.share(lines, [&](Share share) {
      for (int64_t line = share.begin; line < share.end; ++line) {
        slider.along<Stride>(line, launch.input<float>(), y, body);
        smooth.apply(y + line * line_size, line_size);
      }
    });
  };
  return with_packed_weights(product, {}, 9 * channels, pack, run);
}

template <int Stride>
Kernel weight_grad(const Product& product) {
  const Slider slider(product);
  const Team team = product.team;
  const int64_t lines = product.batch() * slider.lines();
  const int64_t channels = product.channels();
  const int64_t pitch = round_up(channels, lanes);
  ScratchPlan plan;
  const Slot<float> slot = plan.add(9 * pitch, team.size());
  const auto run = [=](const Launch& launch) {
    const auto* dy = launch.input<float>(0);
    team.share(lines, [&](Share share) {
      float* totals = slot.in(launch.scratch, share.member);
      const auto body = [=](int64_t c, auto io, const auto& slide) CONVOLT_INLINE {
        Vec sums[9];
        CONVOLT_UNROLL for (Vec& sum : sums) sum = zeros();
        slide([&](int64_t at, const Vec* window) CONVOLT_INLINE {
          const Vec slope = io.load(dy + at);
          CONVOLT_UNROLL for (int i = 0; i < 9; ++i) sums[i] =
              hn::MulAdd(slope, window[i], sums[i]);
        });
        CONVOLT_UNROLL for (int i = 0; i < 9; ++i) {
          float* total = totals + i * pitch + c;
          AllLanes::store(AllLanes::load(total) + sums[i], total);
        }
      };
      std::fill_n(totals, 9 * pitch, 0);
      for (int64_t line = share.begin; line < share.end; ++line) {
        slider.along<Stride>(line, launch.input<float>(1), dy, body);
      }
    });
    float* totals = slot.in(launch.scratch);
    for (int member = 1; member < team.size(); ++member) {
      add_to(totals, slot.in(launch.scratch, member), 9 * pitch);
    }
    transpose(9, channels, totals, pitch, launch.output<float>(), 9);
  };
  return {run, plan.bytes()};
}

template <int Stride>
Kernel at_stride(const Product& product) {
  return product.pass == Pass::weight_grad ? weight_grad<Stride>(product) : filter<Stride>(product);
}

}  // namespace

Kernel depthwise_3x3(const Product& product) {
  return product.conv.window.width.stride == 1 ? at_stride<1>(product) : at_stride<2>(product);
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
CONVOLT_DISPATCH_PRODUCT(depthwise_3x3)
}  // namespace convolt::cpu
#endif
