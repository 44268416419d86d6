#pragma once

#include <cstdint>

namespace convolt::test {

/// How often any thread of this program has called `operator new`.
std::int64_t allocations();

}  // namespace convolt::test
