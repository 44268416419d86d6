#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "samples.hpp"
#include "support/errors.hpp"

namespace convolt::test {

/// Expects the sample's size and pixels of `decode_image`, and its last pixel of `decode_region`.
void expect_decoded(const ImageSample& sample, int tolerance = 0);
void expect_decoded(const std::vector<ImageSample>& samples);

testing::AssertionResult refused(const std::string& bytes, std::string_view cause);

/// Expects that `file`, cut at any length, is refused or gives all of its pixels, and that with
/// bytes changed it is read or refused. Nothing may be printed.
void expect_damage_is_handled(const std::string& file);

}  // namespace convolt::test
