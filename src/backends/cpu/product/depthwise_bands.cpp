// A depthwise convolution of any size, for a band of lines and one vector of channels at a time.
// Those are copied into a padded buffer, so that the inner loops meet no edge.

#include "backends/cpu/product/grid.hpp"
#include "backends/cpu/product/kernels.hpp"
#include "backends/cpu/product/packed_weights.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/product/depthwise_bands.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/product/depthwise_lines-inl.hpp"
#include "backends/cpu/product/gemm-inl.hpp"
#include "backends/cpu/vector/activation-inl.hpp"
#include "backends/cpu/vector/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

using Pass = Product::Pass;

/// The neighbouring places along an axis that one target reads.
struct Reach {
  int64_t source;  ///< The first, which may lie in the padding.
  int64_t count;
  int64_t tap;  ///< That of the first.
  int64_t tap_step;
};

/// An axis as a pass sees it, which reads `sources` places and writes `targets`. In the data
/// gradient, every `phases`th target has the same taps, and reads one place further on.
struct Axis {
  Axis(const WindowAxis& of, bool is_backward)
      : window(of),
        backward(is_backward),
        sources(backward ? of.out : of.in),
        targets(backward ? of.in : of.out),
        phases(backward ? of.stride : 1),
        stride(backward ? 1 : of.stride) {}

  Reach reach(int64_t target) const {
    if (!backward) return {window.source(target, 0), window.kernel, 0, 1};
    const int64_t padded = target + window.before;
    const int64_t count = ceil_div(window.kernel - padded % phases, phases);
    return {padded / phases - count + 1, count, padded % phases + phases * (count - 1), -phases};
  }

  /// Without the padding.
  Reach clipped(int64_t target) const {
    const Reach all = reach(target);
    const int64_t first = std::max<int64_t>(all.source, 0);
    const int64_t count = std::min(all.source + all.count, sources) - first;
    return count <= 0
               ? Reach{}
               : Reach{first, count, all.tap + (first - all.source) * all.tap_step, all.tap_step};
  }

  /// What some targets read, the padding included.
  Share span(Share some) const {
    Share all{INT64_MAX, INT64_MIN};
    for (int64_t target = some.begin; target < some.end; ++target) {
      const Reach one = reach(target);
      all = {std::min(all.begin, one.source), std::max(all.end, one.source + one.count)};
    }
    return all;
  }

  WindowAxis window;
  bool backward;
  int64_t sources;
  int64_t targets;
  int64_t phases;
  int64_t stride;
};

/// One vector of channels of some lines of one image.
struct Band {
  int64_t example;
  Share lines;    ///< Of the target.
  Share sources;  ///< The lines that they read.
  int64_t channel;
};

/// How a problem is cut into bands.
struct Bands {
  explicit Bands(const Product& product)
      : vertical(product.conv.window.height, product.pass == Pass::data_grad),
        horizontal(product.conv.window.width, product.pass == Pass::data_grad),
        channels(product.channels()),
        vectors(ceil_div(channels, lanes)),
        height(even_block(
            vertical.targets,
            std::clamp<int64_t>(
                cached_floats / 2 / (horizontal.sources * channels * vertical.stride), 7, 16))),
        in_image(ceil_div(vertical.targets, height)),
        count(product.batch() * in_image * vectors) {
    const int64_t outputs = ceil_div(horizontal.targets, horizontal.phases);
    strip = round_up(outputs, 7) <= round_up(outputs, 8) ? 7 : 8;
    strips = ceil_div(outputs, strip);
    const Share read = horizontal.span({0, strips * strip * horizontal.phases});
    left = std::min<int64_t>(read.begin, 0);
    line_step = (std::max(read.end, horizontal.sources) - left) * lanes;
    buffer_size = (height * vertical.stride + vertical.window.kernel) * line_step;
  }

  Band at(int64_t index) const {
    const int64_t first = index / vectors % in_image * height;
    const Share lines{first, std::min(first + height, vertical.targets)};
    const Share read = vertical.span(lines);
    return {index / vectors / in_image,
            lines,
            {std::max<int64_t>(read.begin, 0), std::min(read.end, vertical.sources)},
            index % vectors * lanes};
  }

  /// Of the band's channels in the first pixel of a line.
  int64_t source_place(const Band& band, int64_t line) const {
    return (band.example * vertical.sources + line) * horizontal.sources * channels + band.channel;
  }

  int64_t target_place(const Band& band, int64_t line) const {
    return (band.example * vertical.targets + line) * horizontal.targets * channels + band.channel;
  }

  template <class Body>
  HWY_INLINE void with_lanes(const Band& band, const Body& body) const {
    band.channel + lanes <= channels ? body(AllLanes()) : body(FirstLanes(channels - band.channel));
  }

  void copy_line(const Band& band, const float* from, int64_t pixels, float* to) const {
    with_lanes(band, [=, step = channels](auto io) CONVOLT_INLINE {
      for (int64_t x = 0; x < pixels; ++x)
        AllLanes::store(io.load(from + x * step), to + x * lanes);
    });
  }

  /// It never writes the buffer's padding.
  void copy_sources(const Band& band, const float* tensor, float* buffer) const {
    for (int64_t line = band.sources.begin; line < band.sources.end; ++line) {
      copy_line(band, tensor + source_place(band, line), horizontal.sources,
                buffer + (line - band.sources.begin) * line_step - left * lanes);
    }
  }

  /// A band is read across its pixels, which the processor doesn't follow. So each line of one
  /// fetches its share of the next in memory order.
  void fetch_ahead(const Band& band, int64_t line, const float* source, const float* target) const {
    const int64_t turn = band.channel / lanes * band.lines.size() + line - band.lines.begin;
    const auto fetch = [turn](const float* start, int64_t floats_in_turn) {
      for (int64_t i = 0; i < floats_in_turn; i += 16)
        __builtin_prefetch(start + turn * floats_in_turn + i, 0, 2);
    };
    fetch(source + source_place(band, band.sources.end) - band.channel,
          horizontal.sources * lanes * vertical.stride / vertical.phases);
    fetch(target + target_place(band, band.lines.end) - band.channel, horizontal.targets * lanes);
  }

  /// Returns `choose.operator()<Strip, Stride>()`.
  template <class Choose>
  auto specialized(const Choose& choose) const {
    if (horizontal.stride == 1)
      return strip == 7 ? choose.template operator()<7, 1>() : choose.template operator()<8, 1>();
    return strip == 7 ? choose.template operator()<7, 2>() : choose.template operator()<8, 2>();
  }

  Axis vertical;
  Axis horizontal;
  int64_t channels;
  int64_t vectors;
  int64_t height;
  int64_t in_image;
  int64_t count;
  int64_t strip = 0;      ///< The pixels that an inner loop takes at a time.
  int64_t strips = 0;     ///< In one phase of a line.
  int64_t left = 0;       ///< The place in the source of a buffer's first column.
  int64_t line_step = 0;  ///< In a buffer.
  int64_t buffer_size = 0;
};

/// Takes one phase of a line of sums through the epilogue to its pixels.
void write_line(const Bands& bands, const Band& band, int64_t line, int64_t phase,
                const Activation& activation, float* sums, const Launch& launch) {
  const int64_t pixels = ceil_div(bands.horizontal.targets - phase, bands.horizontal.phases);
  const int64_t step = bands.horizontal.phases * bands.channels;
  const int64_t start = bands.target_place(band, line) + phase * bands.channels;
  const auto* residual = launch.input<float>(Weighted::residual);
  float* y = launch.output<float>() + start;
  bands.with_lanes(band, [&](auto io) CONVOLT_INLINE {
    for (int64_t x = 0; residual != nullptr && x < pixels; ++x)
      AllLanes::store(AllLanes::load(sums + x * lanes) + io.load(residual + start + x * step),
                      sums + x * lanes);
    if (const Smooth smooth(activation); !smooth.is_none()) smooth.apply(sums, pixels * lanes);
    const Clamp clamp(activation);
    for (int64_t x = 0; x < pixels; ++x)
      io.store(clamp(AllLanes::load(sums + x * lanes)), y + x * step);
  });
}

/// The forward pass and the data gradient, on weights packed as taps × channels.
Kernel filter(const Product& product) {
  const Bands bands(product);
  const Team team = product.team;
  const Activation activation = Activation::of(product.problem.attrs);
  const int64_t taps = product.conv.window.volume();
  const int64_t width = product.conv.window.width.kernel;
  const int64_t pitch = odd_pitch(round_up(bands.channels, lanes));
  const auto run_line =
      bands.specialized([]<int Strip, int Stride>() { return filter_line<Strip, Stride>; });
  std::vector<Reach> phases(std::min(bands.horizontal.phases, bands.horizontal.targets));
  for (int64_t x = 0; x < std::ssize(phases); ++x) phases[x] = bands.horizontal.reach(x);
  ScratchPlan plan;
  const Slot<float> buffers = plan.add(bands.buffer_size, team.size());
  const Slot<float> lines = plan.add(bands.strips * bands.strip * lanes, team.size());

  const auto pack = [=](const float* weights, float* packed) {
    for (int64_t tap = 0; tap < taps; ++tap)
      AllLanes::store(zeros(), packed + tap * pitch + (bands.vectors - 1) * lanes);
    transpose(bands.channels, taps, weights, taps, packed, pitch);
  };
  const auto run = [=](const Launch& launch, const float* weights) {
    team.share(bands.count, [&](Share share) {
      float* buffer = buffers.in(launch.scratch, share.member);
      float* sums = lines.in(launch.scratch, share.member);
      std::fill_n(buffer, bands.buffer_size, 0);
      float start[lanes] = {};
      for (int64_t index = share.begin; index < share.end; ++index) {
        const Band band = bands.at(index);
        bands.copy_sources(band, launch.input<float>(), buffer);
        if (const auto* bias = launch.input<float>(Weighted::bias))
          bands.copy_line(band, bias + band.channel, 1, start);
        for (int64_t line = band.lines.begin; line < band.lines.end; ++line) {
          bands.fetch_ahead(band, line, launch.input<float>(), launch.output<float>());
          const Reach rows = bands.vertical.clipped(line);
          const float* top =
              buffer + std::max<int64_t>(rows.source - band.sources.begin, 0) * bands.line_step;
          for (int64_t phase = 0; const Reach& columns : phases) {
            run_line({top + (columns.source - bands.left) * lanes, bands.line_step, rows.count,
                      columns.count, bands.strips, columns.tap_step * pitch,
                      rows.tap_step * width * pitch},
                     weights + (rows.tap * width + std::max<int64_t>(columns.tap, 0)) * pitch +
                         band.channel,
                     start, sums);
            write_line(bands, band, line, phase++, activation, sums, launch);
          }
        }
      }
    });
  };
  return with_packed_weights(product, plan, taps * pitch, pack, run);
}

Kernel weight_grad(const Product& product) {
  const Bands bands(product);
  const Team team = product.team;
  const WindowAxis vertical = product.conv.window.height;
  const WindowAxis horizontal = product.conv.window.width;
  const int64_t taps = product.conv.window.volume();
  const int64_t pitch = odd_pitch(round_up(bands.channels, lanes));
  const int64_t slope_step = bands.strips * bands.strip * lanes;
  const auto run_lines =
      bands.specialized([]<int Strip, int Stride>() { return correlate_lines<Strip, Stride>; });
  ScratchPlan plan;
  const Slot<float> buffers = plan.add(bands.buffer_size + bands.height * slope_step, team.size());
  const Slot<float> totals = plan.add(taps * pitch, team.size());

  const auto sum_band = [=](const Launch& launch, const Band& band, float* buffer, float* sums) {
    const auto* dy = launch.input<float>(0);
    float* slopes = buffer + bands.buffer_size;
    bands.copy_sources(band, launch.input<float>(1), buffer);
    for (int64_t line = band.lines.begin; line < band.lines.end; ++line) {
      bands.fetch_ahead(band, line, launch.input<float>(1), dy);
      bands.copy_line(band, dy + bands.target_place(band, line), horizontal.out,
                      slopes + (line - band.lines.begin) * slope_step);
    }
    for (int64_t row = 0; row < vertical.kernel; ++row) {
      Share lines = band.lines;  // For which this row of the filter misses the padding.
      while (lines.size() > 0 && vertical.source(lines.begin, row) < 0) ++lines.begin;
      while (lines.size() > 0 && vertical.source(lines.end - 1, row) >= vertical.in) --lines.end;
      if (lines.size() == 0) continue;
      const float* top =
          buffer + (vertical.source(lines.begin, row) - band.sources.begin) * bands.line_step;
      run_lines({top - (horizontal.before + bands.left) * lanes, vertical.stride * bands.line_step,
                 lines.size(), horizontal.kernel, bands.strips, pitch, slope_step},
                slopes + (lines.begin - band.lines.begin) * slope_step,
                sums + row * horizontal.kernel * pitch + band.channel);
    }
  };
  const auto run = [=](const Launch& launch) {
    team.share(bands.count, [&](Share share) {
      float* buffer = buffers.in(launch.scratch, share.member);
      float* sums = totals.in(launch.scratch, share.member);
      std::fill_n(buffer, bands.buffer_size + bands.height * slope_step, 0);
      std::fill_n(sums, taps * pitch, 0);
      for (int64_t index = share.begin; index < share.end; ++index)
        sum_band(launch, bands.at(index), buffer, sums);
    });
    float* total = totals.in(launch.scratch);
    for (int member = 1; member < team.size(); ++member)
      add_to(total, totals.in(launch.scratch, member), taps * pitch);
    transpose(taps, bands.channels, total, pitch, launch.output<float>(), taps);
  };
  return {run, plan.bytes()};
}

}  // namespace

Kernel depthwise_bands(const Product& product) {
  return product.pass == Pass::weight_grad ? weight_grad(product) : filter(product);
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
CONVOLT_DISPATCH_PRODUCT(depthwise_bands)
}  // namespace convolt::cpu
#endif
