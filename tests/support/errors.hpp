#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string_view>

#include "convolt/error.hpp"

namespace convolt::test {

/// Holds if `action` throws an Error with `code` whose message contains each of `parts`. Use it in
/// EXPECT_TRUE.
testing::AssertionResult fails_with(ErrorCode code, std::initializer_list<std::string_view> parts,
                                    const std::function<void()>& action);

}  // namespace convolt::test
