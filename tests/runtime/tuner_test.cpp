#include "runtime/tuner.hpp"

#include "ops/nn/activation.hpp"
#include "runtime/host_backend.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

/// A device on which work takes as long as its kernels say.
class PretendDevice : public HostBackend, public Stream {
 public:
  PretendDevice() : HostBackend("pretend", "a clock") {}

  std::vector<std::pair<std::string, double>> seconds{{"slow", 3}, {"fast", 1}, {"middling", 2}};
  int timings = 0;

  std::string choose(const std::filesystem::path& file, KernelOptions options = {Tuning::quick}) {
    const TensorType type{DType::f32, {4}};
    TuningCache cache(file);
    return choose_kernel(*this, *this, {&activation_op, {}, {type}, {type}}, options, cache).name;
  }

  std::vector<Candidate> candidates(const Problem&, const KernelOptions&, Stream&) override {
    std::vector<Candidate> all{{"unbuildable", [] { return std::optional<Kernel>(); }}};
    for (const auto& [name, cost] : seconds) {
      all.push_back(ready(name, {[this, cost = cost](const Launch&) {
                            if (cost < 0) throw Error(ErrorCode::unsupported, "not after all");
                            clock_ += cost;
                          }}));
    }
    return all;
  }

  void copy(void*, const void*, std::size_t) override {}
  void zero(void*, std::size_t) override {}
  void synchronize() override {}
  void wait_for(Stream&) override {}
  Work record(Work work) override { return work; }

  double time(const Work& work) override {
    ++timings;
    clock_ = 0;
    work();
    return clock_;
  }

 private:
  double clock_ = 0;
};

TEST(Tuner, TakesTheFastestAndRemembersIt) {
  const TempDir folder;
  PretendDevice device;
  device.seconds.emplace_back("failing", -1);
  EXPECT_EQ(device.choose(folder / "new/cache"), "fast");
  device.timings = 0;
  EXPECT_EQ(device.choose(folder / "new/cache"), "fast");
  EXPECT_EQ(device.timings, 0);
}

TEST(Tuner, TakesTheFirstThatBuildsWhenOffOrDeterministic) {
  const TempDir folder;
  PretendDevice device;
  device.choose(folder / "cache");
  device.timings = 0;
  EXPECT_EQ(device.choose(folder / "cache", {Tuning::off}), "slow");
  EXPECT_EQ(device.choose(folder / "cache", {.tuning = Tuning::quick, .deterministic = true}),
            "slow");
  EXPECT_EQ(device.timings, 0);
}

TEST(Tuner, TimesAgainIfItsChoiceIsGone) {
  const TempDir folder;
  PretendDevice device;
  device.choose(folder / "cache");
  device.seconds.erase(device.seconds.begin() + 1);
  EXPECT_EQ(device.choose(folder / "cache"), "middling");
}

TEST(Tuner, GetsByWithADamagedOrUnwritableCache) {
  const TempDir folder;
  PretendDevice device;
  const auto damaged = folder.write("cache", std::string("\0\xff\t\n\tx\nno tab", 13));
  EXPECT_EQ(device.choose(damaged), "fast");
  EXPECT_EQ(device.choose(damaged / "under a file"), "fast");
  EXPECT_EQ(device.choose(folder.path()), "fast");
}

TEST(Tuner, NamesAProblemThatNothingSolves) {
  PretendDevice device;
  device.seconds.clear();
  EXPECT_TRUE(fails_with(ErrorCode::unsupported, {"pretend", "activation", "f32[4]"},
                         [&] { device.choose(""); }));
}

}  // namespace
}  // namespace convolt::test
