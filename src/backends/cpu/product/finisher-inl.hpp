#if defined(CONVOLT_CPU_FINISHER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_FINISHER_INL
#undef CONVOLT_CPU_FINISHER_INL
#else
#define CONVOLT_CPU_FINISHER_INL
#endif

#include "backends/cpu/product/kernels.hpp"
#include "backends/cpu/vector/activation-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

/// Some channels of a rectangle of one image's product, while it is in the cache.
struct Block {
  const float* values;  ///< Each pixel can be read to the end of its last vector.
  int64_t pixel_step;
  int64_t line_step;
  int64_t example;
  int64_t top;
  int64_t left;
  int64_t height;
  int64_t width;
  int64_t first_channel;
  int64_t channels;
};

/// Takes the products of a two-dimensional convolution to its output: through the pool, the bias,
/// the residual and the activation, as far as it has them.
class Finisher {
 public:
  explicit Finisher(const Product& product)
      : activation_(Activation::of(product.problem.attrs)),
        pools_(product.pools()),
        channels_(product.problem.output().shape[1]),
        height_(product.problem.output().shape[2]),
        width_(product.problem.output().shape[3]) {}

  /// The part of the product that is needed: a pool drops an odd last line and column.
  int64_t height() const { return pools_ ? 2 * height_ : height_; }
  int64_t width() const { return pools_ ? 2 * width_ : width_; }

  /// The block lies within that part, on even lines and columns if there is a pool.
  void write(const Launch& launch, const Block& block) const {
    pools_ ? pool(launch, block) : copy(launch, block);
    if (!activation_.is_clamp()) activate(launch.output<float>(), block);
  }

 private:
  /// Calls `body(from, at, c, io)` for each vector of the output, where `at` is its place there.
  template <int Side, class Body>
  HWY_INLINE void for_each_output(const Block b, const Body& body) const {
    const int64_t channels = channels_;
    for (int64_t y = 0; y < b.height; y += Side) {
      const int64_t line = b.example * height_ + (b.top + y) / Side;
      int64_t at = (line * width_ + b.left / Side) * channels + b.first_channel;
      for (int64_t x = 0; x < b.width; x += Side, at += channels) {
        const float* from = b.values + y * b.line_step + x * b.pixel_step;
        for_each_vector(0, b.channels, [&](int64_t c, auto io) CONVOLT_INLINE {
          body(from + c, at + c, b.first_channel + c, io);
        });
      }
    }
  }

  void copy(const Launch& launch, const Block& block) const {
    const Clamp f(activation_);
    const auto* bias = launch.input<float>(Weighted::bias);
    const auto* residual = launch.input<float>(Weighted::residual);
    auto* y = launch.output<float>();
    for_each_output<1>(block,
                       [=](const float* from, int64_t at, int64_t c, auto io) CONVOLT_INLINE {
                         Vec sum = AllLanes::load(from);
                         if (bias != nullptr) sum += io.load(bias + c);
                         if (residual != nullptr) sum += io.load(residual + at);
                         io.store(f(sum), y + at);
                       });
  }

  void pool(const Launch& launch, const Block& block) const {
    const Clamp f(activation_);
    const auto* bias = launch.input<float>(Weighted::bias);
    auto* y = launch.output<float>(0);
    auto* winners = launch.output<uint8_t>(1);
    const int64_t right = block.pixel_step;
    const int64_t down = block.line_step;
    for_each_output<2>(
        block, [=](const float* from, int64_t at, int64_t c, auto io) CONVOLT_INLINE {
          Vec best = AllLanes::load(from);
          Vec winner = zeros();
          CONVOLT_UNROLL for (int tap = 1; tap < 4; ++tap) {
            const Vec value = AllLanes::load(from + tap / 2 * down + tap % 2 * right);
            const Mask better = beats(value, best, false);
            best = hn::IfThenElse(better, value, best);
            winner = hn::IfThenElse(better, splat(static_cast<float>(tap)), winner);
          }
          io.store(f(bias != nullptr ? best + io.load(bias + c) : best), y + at);
          if (winners != nullptr) io.store(winner, winners + at);
        });
  }

  /// Any activation but a clamp comes afterward, on whole lines if it can: few channels would leave
  /// most lanes idle.
  void activate(float* y, const Block& b) const {
    const int64_t side = pools_ ? 2 : 1;
    const int64_t pixels = b.width / side;
    const bool whole = b.channels == channels_;
    for (int64_t line = b.top / side; line < (b.top + b.height) / side; ++line) {
      const int64_t first = (b.example * height_ + line) * width_ + b.left / side;
      Smooth(activation_)
          .apply(y + first * channels_ + b.first_channel, whole ? 1 : pixels,
                 whole ? pixels * channels_ : b.channels, channels_);
    }
  }

  Activation activation_;
  bool pools_;
  int64_t channels_;
  int64_t height_;
  int64_t width_;
};

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
