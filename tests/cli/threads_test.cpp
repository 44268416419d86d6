#include <nlohmann/json.hpp>

#include "cli/sandbox.hpp"
#include "core/parallel.hpp"

namespace convolt::test {
namespace {

using Threads = Sandbox;

TEST_F(Threads, OfOneStartNoOtherToDecode) {
  const std::string library = binary_dir() / "lib/libno_threads.so";
  if (!std::filesystem::exists(library)) GTEST_SKIP() << "sanitizers allow no preloading";
  if (usable_cores() == 1) GTEST_SKIP() << "one core";
  train({"--out=run"});
  const auto predict = [&](const char* threads) {
    return run("/usr/bin/env", {"LD_PRELOAD=" + library, binary_dir() / "bin/convolt", "predict",
                                "run", "data/train", "--device=ref", threads});
  };
  EXPECT_EQ(predict("--threads=1").status, 0);
  EXPECT_TRUE(failed(predict("--threads=2"), 1, "a thread was started"));
}

}  // namespace
}  // namespace convolt::test
