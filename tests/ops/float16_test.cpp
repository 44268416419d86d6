// The CPU's vector conversions against the scalar ones.

#ifdef CONVOLT_CPU_BACKEND

#include "backends/cpu/vector/float16.hpp"

#include <gtest/gtest.h>

#include <numeric>

#include "backends/cpu/vector/targets.hpp"
#include "core/half.hpp"

namespace convolt::cpu {
namespace {

template <class Narrow>
void check_conversions(DType dtype) {
  if (vector_target().empty()) GTEST_SKIP() << "no vector instructions";
  std::vector<uint16_t> codes(65535);  // Which no vector's length divides.
  std::iota(codes.begin(), codes.end(), 0);
  std::vector<float> values(codes.size());
  widen_floats(dtype, codes.data(), std::ssize(codes), values.data());
  for (const uint16_t code : codes) {
    const auto expected = static_cast<float>(static_cast<double>(std::bit_cast<Narrow>(code)));
    ASSERT_TRUE(std::isnan(expected)
                    ? std::isnan(values[code])
                    : std::bit_cast<int>(expected) == std::bit_cast<int>(values[code]))
        << code;
  }

  // Each tie between two neighbours, and the floats on both sides of it.
  for (std::size_t code = 1; code < codes.size(); ++code) {
    const float tie = values[code - 1] / 2 + values[code] / 2;
    values.insert(values.end(),
                  {tie, std::nextafter(tie, INFINITY), std::nextafter(tie, -INFINITY)});
  }
  values.insert(values.end(), {65519.9F, 65520, 1e30F, 3.4e38F, 1e-44F});
  codes.resize(values.size());
  narrow_floats(dtype, values.data(), std::ssize(values), codes.data());
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_EQ(codes[i], std::bit_cast<uint16_t>(Narrow(values[i]))) << values[i];
  }
}

TEST(Float16, HalvesConvertExactly) { check_conversions<Half>(DType::f16); }
TEST(Float16, BFloatsConvertExactly) { check_conversions<BFloat16>(DType::bf16); }

}  // namespace
}  // namespace convolt::cpu

#endif
