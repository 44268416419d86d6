#if defined(CONVOLT_CPU_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_SIMD_INL
#undef CONVOLT_CPU_SIMD_INL
#else
#define CONVOLT_CPU_SIMD_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "backends/cpu/team.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;
using Mask = hn::Mask<Floats>;

constexpr Floats floats;
constexpr int64_t lanes = hn::MaxLanes(floats);

/// Marks a lambda that an inner loop calls.
#define CONVOLT_INLINE __attribute__((always_inline))

HWY_INLINE Vec splat(float value) { return hn::Set(floats, value); }
HWY_INLINE Vec zeros() { return hn::Zero(floats); }

/// Loads and stores all lanes of a vector. Integers become floats, and back.
struct AllLanes {
  static HWY_INLINE Vec load(const float* from) { return hn::LoadU(floats, from); }
  static HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, floats, to); }

  template <class T>
  static HWY_INLINE Vec load(const T* from) {
    const auto values = hn::LoadU(hn::Rebind<T, Floats>(), from);
    return hn::ConvertTo(floats, hn::PromoteTo(hn::Rebind<int32_t, Floats>(), values));
  }

  static HWY_INLINE void store(Vec value, uint8_t* to) {
    const hn::Rebind<uint8_t, Floats> bytes;
    const auto whole = hn::ConvertTo(hn::Rebind<int32_t, Floats>(), value);
    hn::StoreU(hn::U8FromU32(hn::BitCast(hn::Rebind<uint32_t, Floats>(), whole)), bytes, to);
  }

  /// `value` in the lanes in use, and `other` in the rest.
  static HWY_INLINE Vec fill(Vec value, Vec /*other*/) { return value; }
};

/// The same for the first `count` lanes. It touches no other memory, and the rest load as 0.
class FirstLanes {
 public:
  HWY_INLINE explicit FirstLanes(int64_t count) : mask_(hn::FirstN(floats, count)), count_(count) {}

  template <class T>
  HWY_INLINE Vec load(const T* from) const {
    if constexpr (has_masks && std::is_same_v<T, float>) {
      return hn::MaskedLoad(mask_, floats, from);
    } else {
      T copy[lanes] = {};
      std::memcpy(copy, from, count_ * sizeof(T));
      return AllLanes::load(copy);
    }
  }

  template <class T>
  HWY_INLINE void store(Vec value, T* to) const {
    if constexpr (has_masks && std::is_same_v<T, float>) {
      hn::BlendedStore(value, mask_, floats, to);
    } else {
      T copy[lanes];
      AllLanes::store(value, copy);
      std::memcpy(to, copy, count_ * sizeof(T));
    }
  }

  HWY_INLINE Vec fill(Vec value, Vec other) const { return hn::IfThenElse(mask_, value, other); }

 private:
  static constexpr bool has_masks = HWY_TARGET <= HWY_AVX2;

  Mask mask_;
  int64_t count_;
};

/// Calls `body(i, io)` for each vector from `begin` up to `end`, where `io` is one of the two
/// above.
template <class Body>
HWY_INLINE void for_each_vector(int64_t begin, int64_t end, const Body& body) {
  int64_t i = begin;
  for (; i + lanes <= end; i += lanes) body(i, AllLanes());
  if (i < end) body(i, FirstLanes(end - i));
}

/// The same over `size` elements, which the team shares in whole cache lines.
///
/// A vector's store may alias anything, so whatever a loop reads through a reference is read again
/// in each turn. Hence `body` captures by value, and each thread works on a copy of it.
template <class Body>
void share_vectors(Team team, int64_t size, const Body& body) {
  constexpr int64_t line = 16;
  team.share(ceil_div(size, line), [&](Share share) {
    const Body own = body;
    for_each_vector(share.begin * line, std::min(share.end * line, size), own);
  });
}

HWY_INLINE float sum_of_lanes(Vec value) { return hn::GetLane(hn::SumOfLanes(floats, value)); }

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
