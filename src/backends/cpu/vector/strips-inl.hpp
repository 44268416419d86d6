#if defined(CONVOLT_CPU_STRIPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_STRIPS_INL
#undef CONVOLT_CPU_STRIPS_INL
#else
#define CONVOLT_CPU_STRIPS_INL
#endif

#include <numeric>

#include "backends/cpu/scratch.hpp"
#include "backends/cpu/vector/simd-inl.hpp"
#include "core/tensor_type.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

/// A channels-last tensor cut into strips of several whole rows. Values by channel are repeated
/// to a strip's width, so a kernel runs on long, full vectors however few the channels are.
class Strips {
 public:
  Strips(const TensorType& type, Team team)
      : size_(type.size()),
        channels_(type.extents().channels),
        team_(team.for_elements(2 * size_)) {
    const int64_t aligned = std::lcm(channels_, lanes);
    width_ = std::min(round_up(int64_t{256}, aligned <= 2048 ? aligned : channels_), size_);
  }

  int64_t channels() const { return channels_; }
  int64_t width() const { return width_; }
  int64_t count() const { return ceil_div(size_, width_); }
  Team team() const { return team_; }

  /// Fills `values` up to the width with copies of its first `channels()`.
  void repeat(float* values) const {
    for (int64_t done = channels_; done < width_; done *= 2) {
      std::copy_n(values, std::min(done, width_ - done), values + done);
    }
  }

  /// Calls `body(i, column, io)` for each vector of the strips from `begin` up to `end`, where `i`
  /// is its place in the tensor and `column` its place in the strip.
  template <class Body>
  HWY_INLINE void sweep(int64_t begin, int64_t end, const Body& body) const {
    const Body own = body;
    for (int64_t at = begin * width_; at < end * width_; at += width_) {
      for_each_vector(0, std::min(width_, size_ - at), [&](int64_t column, auto io) CONVOLT_INLINE {
        own(at + column, column, io);
      });
    }
  }

  /// Calls `body(at, count)` with the place and the size of one strip.
  template <class Body>
  HWY_INLINE void visit(int64_t strip, const Body& body) const {
    body(strip * width_, std::min(width_, size_ - strip * width_));
  }

  /// A sweep of all strips, on the team.
  template <class Body>
  void sweep(const Body& body) const {
    team_.share(count(), [&](Share share) { sweep(share.begin, share.end, body); });
  }

 private:
  int64_t size_;
  int64_t channels_;
  int64_t width_;
  Team team_;
};

template <int N>
struct Terms {
  Vec values[N];
};

/// N sums for each channel of a tensor. They are taken in three levels (a run of strips, a
/// thread's share, the whole), so that rounding errors stay small on large tensors.
template <int N>
class ChannelSums {
 public:
  ChannelSums(const Strips& strips, ScratchPlan& plan)
      : strips_(strips),
        pitch_(round_up(strips.width(), lanes)),
        runs_(plan.add(N * pitch_, strips.team().size())),
        shares_(plan.add(N * pitch_, strips.team().size())),
        totals_(plan.add<double>(N * strips.channels())) {}

  /// `terms` is a body for `Strips::sweep` that returns `Terms<N>`. The result, N × channels, lies
  /// in the scratch memory.
  template <class Body>
  const double* compute(void* scratch, const Body& terms) const {
    return compute(
        scratch, [](int64_t) {}, terms);
  }

  /// The same, with a call of `prepare(strip)` before each strip.
  template <class Prepare, class Body>
  const double* compute(void* scratch, const Prepare& prepare, const Body& terms) const {
    strips_.team().share(strips_.count(),
                         [&](Share share) { sum_share(scratch, share, prepare, terms); });
    const int64_t channels = strips_.channels();
    double* totals = totals_.in(scratch);
    std::fill_n(totals, N * channels, 0);
    for (int member = 0; member < strips_.team().size(); ++member) {
      for (int n = 0; n < N; ++n) {
        const float* sums = shares_.in(scratch, member) + n * pitch_;
        for (int64_t row = 0; row < strips_.width(); row += channels) {
          for (int64_t c = 0; c < channels; ++c) totals[n * channels + c] += sums[row + c];
        }
      }
    }
    return totals;
  }

 private:
  static constexpr int64_t run_length = 64;

  template <class Prepare, class Body>
  void sum_share(void* scratch, Share share, const Prepare& prepare, const Body& terms) const {
    float* run = runs_.in(scratch, share.member);
    float* sums = shares_.in(scratch, share.member);
    const int64_t pitch = pitch_;
    const auto add_terms = [=](int64_t i, int64_t column, auto io) CONVOLT_INLINE {
      const Terms<N> found = terms(i, column, io);
      CONVOLT_UNROLL for (int n = 0; n < N; ++n) {
        float* sum = run + n * pitch + column;
        AllLanes::store(AllLanes::load(sum) + io.fill(found.values[n], zeros()), sum);
      }
    };
    std::fill_n(sums, N * pitch, 0);
    // From the end, which the tensor's writer left in the cache, to the start, which is read next.
    for (int64_t end = share.end; end > share.begin; end -= run_length) {
      std::fill_n(run, N * pitch, 0);
      for (int64_t strip = std::max(end - run_length, share.begin); strip < end; ++strip) {
        prepare(strip);
        strips_.sweep(strip, strip + 1, add_terms);
      }
      add_to(sums, run, N * pitch);
    }
  }

  Strips strips_;
  int64_t pitch_;
  Slot<float> runs_;
  Slot<float> shares_;
  Slot<double> totals_;
};

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
