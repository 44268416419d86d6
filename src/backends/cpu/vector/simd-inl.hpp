#if defined(CONVOLT_CPU_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_SIMD_INL
#undef CONVOLT_CPU_SIMD_INL
#else
#define CONVOLT_CPU_SIMD_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/cpu/team.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Integers = hn::Rebind<int32_t, Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;
using Vec = hn::Vec<Floats>;
using Mask = hn::Mask<Floats>;

constexpr Floats floats;
constexpr int64_t lanes = hn::MaxLanes(floats);

/// Marks a lambda that an inner loop calls.
#define CONVOLT_INLINE __attribute__((always_inline))

/// Marks a short loop over an array that has to live in registers.
#define CONVOLT_UNROLL _Pragma("GCC unroll 16")

HWY_INLINE Vec splat(float value) { return hn::Set(floats, value); }
HWY_INLINE Vec zeros() { return hn::Zero(floats); }

template <class Narrow>
HWY_INLINE Vec to_floats(Narrow values) {
  return hn::ConvertTo(floats, hn::PromoteTo(Integers(), values));
}

/// For whole numbers from 0 to 255.
HWY_INLINE hn::Vec<Bytes> to_bytes(Vec values) {
  return hn::U8FromU32(
      hn::BitCast(hn::RebindToUnsigned<Floats>(), hn::ConvertTo(Integers(), values)));
}

/// Loads and stores all lanes of a vector. Integers become floats, and back.
struct AllLanes {
  static HWY_INLINE Vec load(const float* from) { return hn::LoadU(floats, from); }
  static HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, floats, to); }

  template <class T>
  static HWY_INLINE Vec load(const T* from) {
    return to_floats(hn::LoadU(hn::Rebind<T, Floats>(), from));
  }

  static HWY_INLINE void store(Vec value, uint8_t* to) { hn::StoreU(to_bytes(value), Bytes(), to); }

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
    } else if constexpr (has_narrow_masks) {
      const hn::Rebind<T, Floats> narrow;
      return to_floats(hn::MaskedLoad(hn::FirstN(narrow, count_), narrow, from));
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
    } else if constexpr (has_narrow_masks) {
      hn::BlendedStore(to_bytes(value), hn::FirstN(Bytes(), count_), Bytes(), to);
    } else {
      T copy[lanes];
      AllLanes::store(value, copy);
      std::memcpy(to, copy, count_ * sizeof(T));
    }
  }

  HWY_INLINE Vec fill(Vec value, Vec other) const { return hn::IfThenElse(mask_, value, other); }

 private:
  static constexpr bool has_masks = HWY_TARGET <= HWY_AVX2;
  static constexpr bool has_narrow_masks = HWY_TARGET <= HWY_AVX3;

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

/// Copies `rows` rows of `width` floats, and fills the last vector of each up with zeros.
HWY_INLINE void copy_rows(int64_t rows, int64_t width, const float* from, int64_t from_step,
                          float* to, int64_t to_step) {
  for (int64_t row = 0; row < rows; ++row, from += from_step, to += to_step) {
    for_each_vector(0, width, [=](int64_t i, auto io) CONVOLT_INLINE {
      AllLanes::store(io.load(from + i), to + i);
    });
  }
}

/// Adds `count` terms to as many sums.
HWY_INLINE void add_to(float* sums, const float* terms, int64_t count) {
  for_each_vector(0, count, [=](int64_t i, auto io) CONVOLT_INLINE {
    io.store(io.load(sums + i) + io.load(terms + i), sums + i);
  });
}

/// The vector form of max pooling's `convolt::beats`.
HWY_INLINE Mask beats(Vec value, Vec best, bool ignore_nan) {
  const Mask missing = hn::IsNaN(value);
  return hn::Or(value > best, ignore_nan ? hn::AndNot(missing, hn::IsNaN(best)) : missing);
}

HWY_INLINE float sum_of_lanes(Vec value) { return hn::GetLane(hn::SumOfLanes(floats, value)); }

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
