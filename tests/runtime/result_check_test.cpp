// The tuner among kernels with the faults that vendors have shipped.

#include <fmt/core.h>

#include <cmath>
#include <fstream>

#include "core/convert.hpp"
#include "ir/operands.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/conv_pool.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/pool.hpp"
#include "runtime/host_backend.hpp"
#include "runtime/result_check.hpp"
#include "runtime/tuner.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

using Change = std::function<double(double value, int64_t index)>;

/// The reference loop, with one output changed afterwards.
Kernel changed(const Problem& problem, const Change& change, int slot = 0) {
  return {[=](const Launch& launch) {
    Operands::run(problem, launch.inputs, launch.outputs);
    const TensorType& type = problem.output(slot);
    std::vector<double> values(type.size());
    convert(launch.output(slot), type, values.data(), type.with(DType::f64));
    for (int64_t i = 0; i < type.size(); ++i) values[i] = change(values[i], i);
    convert(values.data(), type.with(DType::f64), launch.output(slot), type);
  }};
}

double unchanged(double value, int64_t) { return value; }

/// Moves each value by up to this share of itself.
Change noise(double share) {
  return [=](double value, int64_t i) { return value * (1 + share * std::sin(i * i)); };
}

Problem convolution(const OpDef& op, DType dtype, int64_t groups = 1) {
  const TensorType x{dtype, {3, 8, 9, 10}};
  const TensorType weight{dtype, {6, 8 / groups, 3, 2}};
  const Window window{2, {}, {9, 5, 3, 2, 1, 0, 2}, {10, 10, 2, 1, 3, 2, 1}};
  const TensorType y = x.with(window.output_shape(3, 6));
  const Attrs attrs = ConvSettings{window, groups};
  if (&op == &conv_data_grad_op) return {&op, attrs, {y, weight}, {x}};
  if (&op == &conv_weight_grad_op) return {&op, attrs, {y, x}, {weight}};
  return {&op, attrs, {x, weight}, {y}};
}

Problem with_epilogue(Problem problem, Activation::Kind kind) {
  const TensorType y = problem.output();
  problem.inputs.push_back(y.with(Shape{y.shape[1]}));
  if (problem.op != &conv_pool_op) problem.inputs.push_back(y);
  problem.attrs.set(Activation{kind});
  return problem;
}

Problem with_sums(DType dtype) {
  Problem problem = convolution(conv_op, dtype);
  problem.outputs.push_back({DType::f32, {2, 6}});
  return problem;
}

Problem pooled(DType dtype) {
  Problem problem = convolution(conv_op, dtype);
  const TensorType y = problem.output();
  const Window window{2, {}, {5, 3, 3, 2, 1, 1, 1}, {10, 5, 2, 2}};
  problem.attrs.set(PoolSettings{window});
  return {&conv_pool_op, problem.attrs, problem.inputs, {y.with(window.output_shape(3, 6))}};
}

Problem matrices(const OpDef& op, DType dtype) {
  const TensorType x{dtype, {12, 40}};
  const TensorType weight{dtype, {7, 40}};
  const TensorType y{dtype, {12, 7}};
  if (&op == &linear_data_grad_op) return {&op, {}, {y, weight}, {x}};
  if (&op == &linear_weight_grad_op) return {&op, {}, {y, x}, {weight}};
  return {&op, {}, {x, weight}, {y}};
}

std::vector<Problem> products(DType dtype) {
  std::vector all{with_sums(dtype), pooled(dtype)};
  for (const OpDef* op : {&conv_op, &conv_data_grad_op, &conv_weight_grad_op}) {
    for (const int64_t groups : {1, 2}) all.push_back(convolution(*op, dtype, groups));
  }
  for (const OpDef* op : {&linear_op, &linear_data_grad_op, &linear_weight_grad_op}) {
    all.push_back(matrices(*op, dtype));
  }
  return all;
}

/// Empty for a kernel that passes.
std::string fault_of(const Problem& problem, const Kernel& kernel, bool tf32 = false) {
  HostBackend host("host", "");
  const std::unique_ptr<Stream> stream = host.make_stream();
  TrialOperands operands(host, *stream, problem);
  return ResultCheck(problem, {.tf32 = tf32}, operands).fault_of(kernel).value_or("");
}

TEST(ResultCheck, PassesTheReferenceLoops) {
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    std::vector<Problem> problems = products(dtype);
    for (const auto kind : {Activation::Kind::relu, Activation::Kind::tanh}) {
      for (const Problem& bare :
           {convolution(conv_op, dtype), pooled(dtype), matrices(linear_op, dtype)}) {
        problems.push_back(with_epilogue(bare, kind));
      }
    }
    problems.push_back(with_epilogue(pooled(dtype), Activation::Kind::relu));
    auto ignoring = problems.back().attrs.get<PoolSettings>();
    ignoring.ignore_nan = true;
    problems.back().attrs.set(ignoring);
    for (const Problem& problem : problems) {
      EXPECT_EQ(fault_of(problem, changed(problem, unchanged)), "") << to_string(problem);
    }
  }
}

TEST(ResultCheck, TellsRoundingFromLostBits) {
  struct Case {
    DType dtype;
    bool tf32;
    double honest, lossy;
  };
  for (const auto [dtype, tf32, honest, lossy] : {Case{DType::f32, false, 5e-6, 1e-4},
                                                  {DType::f32, true, 1e-3, 2e-2},
                                                  {DType::f16, false, 0x1p-11, 0x1p-8},
                                                  {DType::bf16, false, 0x1p-8, 0x1p-5},
                                                  {DType::f64, false, 1e-14, 1e-8}}) {
    for (const Problem& problem : products(dtype)) {
      SCOPED_TRACE(to_string(problem));
      EXPECT_EQ(fault_of(problem, changed(problem, noise(honest)), tf32), "");
      EXPECT_NE(fault_of(problem, changed(problem, noise(lossy)), tf32), "");
    }
  }
}

TEST(ResultCheck, FindsAnOverflowThatIsHidden) {
  for (const Problem& problem : products(DType::f16)) {
    SCOPED_TRACE(to_string(problem));
    const auto turning = [&](bool (*chosen)(double), double into) {
      return fault_of(problem,
                      changed(problem, [=](double y, int64_t) { return chosen(y) ? into : y; }));
    };
    EXPECT_EQ(turning([](double y) { return y == -INFINITY; }, 0), "it gives 0 for -inf");
    EXPECT_EQ(turning([](double y) { return y == INFINITY; }, 65504), "it gives 65504 for inf");
    EXPECT_EQ(turning([](double y) { return std::isnan(y); }, 0), "it gives 0 for nan");
    EXPECT_EQ(turning([](double y) { return std::isinf(y); }, NAN), "");
  }
}

TEST(ResultCheck, FindsPartsThatAreWrongOrUnwritten) {
  for (const Problem& problem : products(DType::f32)) {
    SCOPED_TRACE(to_string(problem));
    const int64_t tail = problem.output().size() * 15 / 16;
    EXPECT_NE(
        fault_of(problem, changed(problem, [=](double y, int64_t i) { return i < tail ? y : 0; })),
        "");
    EXPECT_NE(fault_of(problem, {[](const Launch&) {}}), "");
  }
  const Problem problem = convolution(conv_weight_grad_op, DType::f16);
  Problem misread = problem;
  auto mirrored = problem.attrs.get<ConvSettings>();
  for (WindowAxis* axis : {&mirrored.window.height, &mirrored.window.width})
    axis->before = axis->after;
  misread.attrs.set(mirrored);
  EXPECT_NE(fault_of(problem, changed(misread, unchanged)), "");
  const Problem summing = with_sums(DType::f16);
  EXPECT_NE(fault_of(summing, changed(summing, noise(0.05), Conv::sums)), "");
}

/// A GPU whose candidates are faster the earlier they come, and behave as their names say.
class FaultyGpu : public HostBackend, public Stream {
 public:
  explicit FaultyGpu(std::vector<std::string> offered)
      : HostBackend("faulty", "a test"), names(std::move(offered)) {}

  std::vector<std::string> names;
  int runs = 0;
  bool is_full = false;
  const TempDir folder;

  std::string choose(KernelOptions options) {
    TuningCache cache(folder / "cache");
    return choose_kernel(*this, *this, matrices(linear_op, DType::f32), options, cache).name;
  }

  bool shares_host_memory() const override { return false; }

  Buffer allocate(std::size_t bytes) override {
    if (is_full) throw Error(ErrorCode::out_of_memory, "full");
    return HostBackend::allocate(bytes);
  }

  std::vector<Candidate> candidates(const Problem& problem, const KernelOptions&,
                                    Stream&) override {
    std::vector<Candidate> all;
    for (const std::string& name : names) {
      const Kernel kernel = changed(problem, noise(name.starts_with("wrong") ? 0.01 : 0));
      const auto run = [=, this, seconds = all.size() + 1](const Launch& launch) {
        ++runs;
        clock_ += static_cast<double>(seconds);
        is_lost_ = name == "fatal";
        if (name.starts_with("failing") || is_lost_) throw Error(ErrorCode::device, "it broke");
        kernel.enqueue(launch);
      };
      all.push_back({name, [=] {
                       if (name == "unbuildable") throw Error(ErrorCode::device, "no plan");
                       return Kernel{run};
                     }});
    }
    return all;
  }

  void copy(void* target, const void* source, std::size_t bytes) override {
    host_->copy(target, source, bytes);
  }
  void zero(void* target, std::size_t bytes) override { host_->zero(target, bytes); }
  void synchronize() override {
    if (is_lost_) throw Error(ErrorCode::device, "the device is lost");
  }
  void wait_for(Stream&) override {}
  Work record(Work work) override { return work; }

  double time(const Work& work) override {
    clock_ = 0;
    work();
    return clock_;
  }

 private:
  std::unique_ptr<Stream> host_ = make_stream();
  double clock_ = 0;
  bool is_lost_ = false;
};

class CheckedChoice : public testing::TestWithParam<Tuning> {
 protected:
  const KernelOptions options{GetParam()};
};

TEST_P(CheckedChoice, SkipsWrongKernelsAndChecksOnlyOnce) {
  FaultyGpu gpu({"wrong", "wrong too", "right", "slow"});
  EXPECT_EQ(gpu.choose(options), "right");
  gpu.runs = 0;
  EXPECT_EQ(gpu.choose(options), "right");
  EXPECT_EQ(gpu.runs, 0);
  EXPECT_EQ(gpu.choose({.tuning = GetParam(), .deterministic = true}), "right");
  EXPECT_GT(gpu.runs, 0);
}

TEST_P(CheckedChoice, SkipsKernelsThatFail) {
  EXPECT_EQ(FaultyGpu({"unbuildable", "failing", "right", "slow"}).choose(options), "right");
  EXPECT_EQ(FaultyGpu({"failing", "right"}).choose(options), "right");
}

TEST_P(CheckedChoice, SaysWhyThereIsNone) {
  const auto fails = [&](std::vector<std::string> names, ErrorCode code, const char* reason) {
    return fails_with(code, {reason}, [&] { FaultyGpu(names).choose(options); });
  };
  EXPECT_TRUE(fails({"wrong", "wrong too"}, ErrorCode::unsupported, "is wrong: it gives"));
  EXPECT_TRUE(fails({"failing", "failing too"}, ErrorCode::device, "'failing': it broke"));
  EXPECT_TRUE(fails({"fatal", "right"}, ErrorCode::device, "'fatal': it broke"));
}

INSTANTIATE_TEST_SUITE_P(With, CheckedChoice, testing::Values(Tuning::off, Tuning::quick),
                         [](const auto& test) { return test.index == 0 ? "off" : "quick"; });

TEST(FirstGuess, DoesNotLetTheLastResortHideABrokenLibrary) {
  EXPECT_TRUE(fails_with(ErrorCode::device, {"it broke"}, [] {
    FaultyGpu({"failing", "failing too", "slow"}).choose({});
  }));
}

TEST(FirstGuess, IsNotRememberedIfThereWasNoRoomToCheckIt) {
  FaultyGpu gpu({"wrong", "right"});
  gpu.is_full = true;
  EXPECT_EQ(gpu.choose({}), "wrong");
  gpu.is_full = false;
  EXPECT_EQ(gpu.choose({}), "right");
}

TEST(TuningCache, HoldsNoChoiceOfAnotherRelease) {
  FaultyGpu gpu({"wrong", "right"});
  std::ofstream(gpu.folder / "cache") << fmt::format("0.1.0 a test | quick | {}\twrong",
                                                     to_string(matrices(linear_op, DType::f32)));
  EXPECT_EQ(gpu.choose({Tuning::quick}), "right");
}

}  // namespace
}  // namespace convolt::test
