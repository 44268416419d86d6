#include "backends/cpu/product/kernels.hpp"
#include "backends/cpu/product/packed_weights.hpp"
#include "backends/cpu/stencil.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/product/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/activation-inl.hpp"
#include "backends/cpu/vector/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

using Reaches = std::span<const Stencil::Reach>;

/// N pixels of one line that reach alike, and so share each load of a weight.
template <int N>
struct Bundle {
  int64_t targets[N];
  int64_t anchors[N];
  Reaches reaches;
};

/// Asks for the lines of the two tensors that a bundle on the next line of pixels will touch. The
/// processor's own prefetcher doesn't follow a bundle's many short streams.
struct Prefetcher {
  int64_t read_ahead;  ///< From an anchor.
  int64_t next_pixel;  ///< Not 0 if a stride leaves pixels between the anchors.
  int64_t next_line;
  int64_t target_ahead;

  Prefetcher(const Product& product, bool forward) {
    const Window& w = product.conv.window;
    const int64_t in = w.width.in * product.channels();
    const int64_t out = w.width.out * product.channels();
    read_ahead = forward ? w.height.span() * in : (w.height.span() / w.height.stride + 1) * out;
    next_pixel = forward && w.width.stride > 1 ? product.channels() : 0;
    next_line = in;
    target_ahead = forward ? out : in;
  }
  template <int N>
  HWY_INLINE void fetch(const Bundle<N>& bundle, int64_t c, const float* read,
                        const float* target) const {
    if (c % 16 != 0) return;
    CONVOLT_UNROLL for (int n = 0; n < N; ++n) {
      const float* at = read + bundle.anchors[n] + c + read_ahead;
      __builtin_prefetch(at, 0, 2);
      __builtin_prefetch(target + bundle.targets[n] + c + target_ahead, 0, 2);
      if (next_pixel == 0) continue;
      __builtin_prefetch(at + next_pixel, 0, 2);
      __builtin_prefetch(at + next_line, 0, 2);
      __builtin_prefetch(at + next_line + next_pixel, 0, 2);
    }
  }
};

/// A stencil whose lines are cut into bundles of 4, 2 and 1 pixels.
class Bundles {
 public:
  Bundles(const Product& product, Stencil::Direction direction)
      : stencil_(product.conv.window, direction, product.channels()),
        channels_(product.channels()) {
    const std::span places = stencil_.places_on_line();
    std::vector<bool> taken(places.size());
    for (int64_t first = 0; first < std::ssize(places); ++first) {
      if (taken[first]) continue;
      Members members;
      for (int64_t x = first; x < std::ssize(places) && members.count < 4; ++x) {
        if (places[x].kind == places[first].kind) members.columns[members.count++] = x;
      }
      if (members.count == 3) members.count = 2;
      for (int i = 0; i < members.count; ++i) taken[members.columns[i]] = true;
      members_.push_back(members);
    }
  }

  int64_t lines() const { return stencil_.lines(); }

  /// Calls `body(bundle, c, io)` for each vector of channels of each bundle on these lines.
  template <class Body>
  void sweep(int64_t begin, int64_t end, const Body& body) const {
    for (int64_t index = begin; index < end; ++index) {
      const Stencil::Line line = stencil_.line(index);
      for (const Members& members : members_) {
        if (members.count == 4) visit<4>(index, line, members, body);
        if (members.count == 2) visit<2>(index, line, members, body);
        if (members.count == 1) visit<1>(index, line, members, body);
      }
    }
  }

 private:
  struct Members {
    int count = 0;
    int64_t columns[4] = {};
  };

  template <int N, class Body>
  HWY_INLINE void visit(int64_t index, Stencil::Line line, const Members& members,
                        const Body body) const {
    const std::span places = stencil_.places_on_line();
    Bundle<N> bundle{.reaches = line.lists[places[members.columns[0]].kind]};
    CONVOLT_UNROLL for (int n = 0; n < N; ++n) {
      bundle.targets[n] = (index * std::ssize(places) + members.columns[n]) * channels_;
      bundle.anchors[n] = line.anchor + places[members.columns[n]].anchor;
    }
    for_each_vector(0, channels_, [&](int64_t c, auto io) CONVOLT_INLINE { body(bundle, c, io); });
  }

  Stencil stencil_;
  int64_t channels_;
  std::vector<Members> members_;
};

/// The forward pass and the data gradient, on weights packed as taps × channels.
Kernel filter(const Product& product) {
  const bool forward = product.pass == Product::Pass::forward;
  const Bundles bundles(product,
                        forward ? Stencil::Direction::forward : Stencil::Direction::backward);
  const Team team = product.team;
  const int64_t lines = product.batch() * bundles.lines();
  const int64_t channels = product.channels();
  const int64_t taps = product.conv.window.volume();
  const Prefetcher prefetcher(product, forward);
  const auto pack = [=](const float* weights, float* packed) {
    transpose(channels, taps, weights, taps, packed, channels);
  };
  const Clamp clamp(Activation::of(product.problem.attrs));
  const Smooth smooth(Activation::of(product.problem.attrs));
  const int64_t line_size = product.problem.output().size() / lines;
  const auto run = [=](const Launch& launch, const float* weights) {
    const auto* x = launch.input<float>(Weighted::x);
    const auto* bias = launch.input<float>(Weighted::bias);
    const auto* residual = launch.input<float>(Weighted::residual);
    auto* y = launch.output<float>();
    const auto body = [=]<int N>(const Bundle<N>& bundle, int64_t c, auto io) CONVOLT_INLINE {
      prefetcher.fetch(bundle, c, x, y);
      Vec sums[N];
      CONVOLT_UNROLL for (int n = 0; n < N; ++n) {
        sums[n] = bias == nullptr ? zeros() : io.load(bias + c);
      }
      for (const Stencil::Reach& reach : bundle.reaches) {
        const Vec weight = io.load(weights + reach.tap * channels + c);
        const float* from = x + reach.offset + c;
        CONVOLT_UNROLL for (int n = 0; n < N; ++n) {
          sums[n] = hn::MulAdd(weight, io.load(from + bundle.anchors[n]), sums[n]);
        }
      }
      CONVOLT_UNROLL for (int n = 0; n < N; ++n) {
        const int64_t at = bundle.targets[n] + c;
        io.store(clamp(residual == nullptr ? sums[n] : sums[n] + io.load(residual + at)), y + at);
      }
    };
    team.share(lines, [&](Share share) {
      for (int64_t line = share.begin; line < share.end; ++line) {
        bundles.sweep(line, line + 1, body);
        smooth.apply(y + line * line_size, line_size);
      }
    });
  };
  return with_packed_weights(product, {}, taps * channels, pack, run);
}

/// Each thread sums a few lines at a time, and then those sums, to keep rounding errors small.
Kernel weight_grad(const Product& product) {
  const Bundles bundles(product, Stencil::Direction::forward);
  const Team team = product.team;
  const int64_t lines = product.batch() * bundles.lines();
  const int64_t run_lines = ceil_div(int64_t{1024}, product.conv.window.width.out);
  const int64_t channels = product.channels();
  const int64_t pitch = round_up(channels, lanes);
  const int64_t taps = product.conv.window.volume();
  const int64_t size = taps * pitch;
  const Prefetcher prefetcher(product, true);
  ScratchPlan plan;
  const Slot<float> runs = plan.add(size, team.size());
  const Slot<float> totals = plan.add(size, team.size());

  const auto run = [=](const Launch& launch) {
    const auto* dy = launch.input<float>(0);
    const auto* x = launch.input<float>(1);
    team.share(lines, [&](Share share) {
      float* sums = runs.in(launch.scratch, share.member);
      const auto body = [=]<int N>(const Bundle<N>& bundle, int64_t c, auto io) CONVOLT_INLINE {
        prefetcher.fetch(bundle, c, x, dy);
        Vec slopes[N];
        CONVOLT_UNROLL for (int n = 0; n < N; ++n) slopes[n] = io.load(dy + bundle.targets[n] + c);
        for (const Stencil::Reach reach : bundle.reaches) {
          const float* from = x + reach.offset + c;
          Vec sum = zeros();
          CONVOLT_UNROLL for (int n = 0; n < N; ++n) {
            sum = hn::MulAdd(slopes[n], io.load(from + bundle.anchors[n]), sum);
          }
          float* to = sums + reach.tap * pitch + c;
          AllLanes::store(AllLanes::load(to) + sum, to);
        }
      };
      float* total = totals.in(launch.scratch, share.member);
      std::fill_n(total, size, 0);
      for (int64_t first = share.begin; first < share.end; first += run_lines) {
        std::fill_n(sums, size, 0);
        bundles.sweep(first, std::min(first + run_lines, share.end), body);
        add_to(total, sums, size);
      }
    });
    float* total = totals.in(launch.scratch);
    for (int member = 1; member < team.size(); ++member) {
      add_to(total, totals.in(launch.scratch, member), size);
    }
    transpose(taps, channels, total, pitch, launch.output<float>(), taps);
  };
  return {run, plan.bytes()};
}

}  // namespace

Kernel depthwise_conv(const Product& product) {
  return product.pass == Product::Pass::weight_grad ? weight_grad(product) : filter(product);
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
CONVOLT_DISPATCH_PRODUCT(depthwise_conv)
}  // namespace convolt::cpu
#endif
