// Where a session keeps its weights and its programs.

#include "convolt/error.hpp"
#include "convolt/predictor.hpp"
#include "runtime/host_backend.hpp"
#include "session/network_state.hpp"
#include "session/step/parameter_plan.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"

namespace convolt::test {
namespace {

const char* const small_net = R"(
input: [8, 6, 6]
layers: [conv: {name: conv, channels: 64, kernel: 3, bias: false}, batch_norm, relu,
         global_avg_pool, flatten, linear: {name: head, features: 64}])";

/// As a GPU, it can't read the host's memory, computes in float16 and folds norms.
class Apart : public HostBackend {
 public:
  Apart() : HostBackend("apart", "memory of its own") {}
  bool shares_host_memory() const override { return false; }
  DType preferred_dtype() const override { return DType::f16; }
  std::vector<Rewrite> rewrites() const override { return {Rewrite::fold_batch_norm}; }

  Buffer allocate(std::size_t bytes) override {
    if (is_full) throw Error(ErrorCode::out_of_memory, "it is full");
    held += bytes;
    const Buffer memory = HostBackend::allocate(bytes);
    return {memory.get(), [this, memory, bytes](std::byte*) { held -= bytes; }};
  }

  std::size_t held = 0;
  bool is_full = false;
};

TEST(Session, KeepsOnADeviceOnlyTheWeightsThatInferenceReads) {
  const auto backend = std::make_shared<Apart>();
  Device device("ref");
  Internals::backend(device) = backend;
  const Model model = Model::parse(small_net);
  Network network(model, device);
  const Tensor inputs = random_batch(model, 1);
  const Values first = values_of(network.predict(inputs));
  network.predict(inputs.to(DType::f32, Layout::channels_last));

  // One folded convolution for both programs, and the head; its bias is padded to 256 bytes.
  const std::size_t read = 2 * (64 * 8 * 9 + 64) + 2 * 64 * 64 + 256;
  Session& session = Internals::state(network).session;
  EXPECT_EQ(session.usage().programs, 2);
  EXPECT_EQ(session.usage().weight_bytes, read);
  EXPECT_LT(backend->held, read + 8000) << "the rest is activations";

  // What was only folded is fetched again for a program that reads it, and for training.
  Network reference(model, Device("ref"));
  EXPECT_LT(relative_error(values_of(network.predict(inputs, "conv")),
                           values_of(reference.predict(inputs, "conv"))),
            2e-3);
  session.prepare_training();
  EXPECT_EQ(values_of(network.predict(inputs)), first);
  EXPECT_EQ(all_values(network), all_values(reference));
}

TEST(Session, TakesNewWeightsAfterItsMemoryRanOut) {
  const auto backend = std::make_shared<Apart>();
  Device device("ref");
  Internals::backend(device) = backend;
  const Model model = Model::parse("input: [4]\nlayers: [linear: {features: 2, bias: false}]");
  Network network(model, device);
  const Tensor inputs = random_batch(model, 1);
  network.predict(inputs);
  backend->is_full = true;
  EXPECT_THROW(network.set_parameter("0.weight", Tensor({2, 4})), Error);
  backend->is_full = false;
  network.set_parameter("0.weight", Tensor({2, 4}));
  EXPECT_EQ(values_of(network.predict(inputs)), (Values{0, 0}));
}

TEST(Session, DrawsOnlyTheWeightsThatWereNotGiven) {
  const StepSpec spec = StepSpec::of(Model::parse(small_net));
  Session session(spec.module, Device("ref"), {});
  std::vector<std::string> drawn;
  const auto note = [&](std::size_t entry) -> std::optional<Tensor> {
    drawn.push_back(spec.module->parameters[entry].name);
    return {};
  };
  session.keep_weights(parameter_layout(spec), 0, note, {});
  for (const ParameterDef& def : spec.module->parameters) {
    if (def.name != "head.bias") session.set_parameter(def.name, Tensor(def.type.shape));
  }
  EXPECT_TRUE(drawn.empty());
  session.inference({{DType::f32, {1, 8, 6, 6}}}, spec.module->output_values());
  session.prepare_training();
  EXPECT_EQ(drawn, std::vector<std::string>{"head.bias"});
}

using Sessions = DeviceTest;

TEST_P(Sessions, FollowWeightsThatChangeBetweenPredictions) {
  const Model model = Model::parse(small_net);
  const Tensor inputs = random_batch(model, 3);
  Network changed(model, device(), {.tuning = Tuning::off});
  const Values before = values_of(changed.predict(inputs));
  for (const int seed : {1, 2}) {
    Tensor weight = uniform({64, 8, 3, 3}, -1, 1, Random(seed, RandomUse::filler));
    Network fresh(model, device(), {.tuning = Tuning::off});
    for (Network* network : {&changed, &fresh}) network->set_parameter("conv.weight", weight);
    std::ranges::fill(weight.values(), 0);  // Neither may go on reading it.
    const Values after = values_of(changed.predict(inputs));
    EXPECT_EQ(after, values_of(fresh.predict(inputs)));
    EXPECT_GT(relative_error(after, before), 0.1);
  }
}

TEST_P(Sessions, KeepAFewProgramsForAnyNumberOfShapes) {
  const Model model = Model::parse("input: [4]\nlayers: [linear: {features: 2}]");
  Network network(model, device(), {.tuning = Tuning::off});
  for (int batch = 30; batch > 0; --batch) network.predict(random_batch(model, batch));
  EXPECT_EQ(Internals::state(network).session.usage().programs, 8);
}

TEST_P(Sessions, OfAPredictorKeepTheirProgramsAsBatchesGrow) {
  const Model model = Model::parse(small_net);
  const Predictor predictor(Network(model, device()), {.tuning = Tuning::off});
  for (const int batch : {1, 2, 4, 8}) predictor.predict(random_batch(model, batch));
  EXPECT_EQ(predictor.usage().programs, 4);
}

INSTANTIATE_TEST_SUITE_P(On, Sessions, testing::Values("cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
