#include <fmt/core.h>
#include <array>
#include <future>

#include "c/dlpack.hpp"
#include "convolt/convolt.h"
#include "convolt/types.hpp"
#include "support/devices.hpp"
#include "support/files.hpp"

#define ASSERT_OK(call) ASSERT_EQ(call, CONVOLT_OK) << convolt_error_message()

namespace convolt::test {
namespace {

using Values = std::vector<float>;

bool says(std::string_view part) {
  return std::string_view(convolt_error_message()).find(part) != std::string_view::npos;
}

class CInterface : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    ASSERT_OK(convolt_device_open(GetParam().c_str(), 0, own(place)));
    ASSERT_OK(convolt_stream_create(place, own(stream)));
  }

  /// In the order of their making, which is the wrong one for anything that doesn't keep its parts.
  void TearDown() override {
    for (void* handle : made_) EXPECT_EQ(convolt_destroy(handle), CONVOLT_OK);
  }

  /// Passes for the address of `handle`, and notes what was put there at the statement's end.
  template <class Handle>
  struct Result {
    ~Result() { made.push_back(handle); }
    operator Handle**() const { return &handle; }

    Handle*& handle;
    std::vector<void*>& made;
  };

  template <class Handle>
  Result<Handle> own(Handle*& handle) {
    return {handle, made_};
  }

  static convolt_spec row(std::size_t size) {
    return {CONVOLT_F32, CONVOLT_CHANNELS_FIRST, 2, {1, static_cast<int64_t>(size)}};
  }

  convolt_tensor* on_device(const Values& values) {
    const convolt_spec spec = row(values.size());
    convolt_tensor* tensor = nullptr;
    EXPECT_EQ(convolt_tensor_create(stream, &spec, own(tensor)), CONVOLT_OK);
    EXPECT_EQ(convolt_tensor_write(tensor, stream, values.data(), 4 * values.size()), CONVOLT_OK);
    return tensor;
  }

  Values read(convolt_tensor* tensor, std::size_t size) const {
    Values values(size);
    EXPECT_EQ(convolt_tensor_read(tensor, stream, values.data(), 4 * size), CONVOLT_OK);
    return values;
  }

  convolt_tensor* on_host(void* data, const convolt_spec& spec) {
    convolt_tensor* tensor = nullptr;
    EXPECT_EQ(convolt_tensor_view(nullptr, data, &spec, own(tensor)), CONVOLT_OK);
    return tensor;
  }

  static Values from_host(convolt_tensor* tensor) {
    convolt_spec spec{};
    void* data = nullptr;
    if (convolt_tensor_describe(tensor, &spec, &data) != CONVOLT_OK) return {};
    const auto* first = static_cast<const float*>(data);
    return {first, first + element_count({spec.shape, spec.shape + spec.rank})};
  }

  convolt_device* place = nullptr;
  convolt_stream* stream = nullptr;

 private:
  std::vector<void*> made_;
};

TEST_P(CInterface, GivesGuessesAndRunsAModelWithSeveralOutputs) {
  const auto network_of = [&](const char* text) {
    convolt_model* model = nullptr;
    convolt_network* network = nullptr;
    EXPECT_EQ(convolt_model_parse(text, own(model)), CONVOLT_OK);
    EXPECT_EQ(convolt_network_create(model, place, 0, own(network)), CONVOLT_OK);
    return network;
  };
  Values values{1, 3, 2};
  convolt_tensor* x = on_host(values.data(), row(3));

  convolt_network* classifier = network_of("{input: [3], classes: [a, b, c], layers: [relu]}");
  convolt_predictions* predictions = nullptr;
  ASSERT_OK(convolt_network_infer(classifier, x, 2, -1, own(predictions)));
  std::array<convolt_guess, 3> guesses{};
  int count = 0;
  ASSERT_OK(convolt_predictions_guesses(predictions, 0, guesses.data(), 3, &count));
  ASSERT_EQ(count, 2);
  EXPECT_EQ(guesses[0].name + std::string(guesses[1].name), "bc");
  EXPECT_NEAR(guesses[0].probability, 0.6652, 1e-4);
  convolt_tensor* logits = nullptr;
  ASSERT_OK(convolt_predictions_values(predictions, 0, own(logits)));
  EXPECT_EQ(from_host(logits), values);
  ASSERT_OK(convolt_predictions_boxes(predictions, 0, nullptr, 0, &count));
  EXPECT_EQ(count, 0);
  EXPECT_EQ(convolt_predictions_guesses(predictions, 1, nullptr, 0, &count),
            CONVOLT_INVALID_ARGUMENT);

  convolt_network* splitter = network_of(
      "{inputs: {x: [3]}, layers: [split: {name: s, sizes: [1, 2]}], outputs: [s.1, s.0]}");
  std::array<convolt_operand_info, 3> ports{};
  ASSERT_OK(convolt_network_ports(splitter, ports.data(), 3, &count));
  EXPECT_TRUE(count == 3 && ports[0].role == CONVOLT_INPUT && ports[1].spec.shape[1] == 2);
  EXPECT_STREQ(ports[2].name, "s.0");
  const convolt_operand input{"x", x};
  std::array<convolt_tensor*, 2> outputs{};
  EXPECT_EQ(convolt_network_run(splitter, &input, 1, outputs.data(), 1), CONVOLT_INVALID_ARGUMENT);
  ASSERT_OK(convolt_network_run(splitter, &input, 1, outputs.data(), 2));
  EXPECT_EQ(from_host(outputs[0]), (Values{3, 2}));
  EXPECT_EQ(from_host(outputs[1]), Values{1});
  for (convolt_tensor* output : outputs) ASSERT_OK(convolt_destroy(output));
}

INSTANTIATE_TEST_SUITE_P(On, CInterface, testing::Values("cpu", "cuda"), by_device);

TEST(CTexts, LastAsLongAsTheirHandle) {
  convolt_model* model = nullptr;
  ASSERT_OK(convolt_model_parse("{classes: [cat, dog], layers: [relu]}", &model));
  const char* first = nullptr;
  const char* second = nullptr;
  ASSERT_OK(convolt_model_class_name(model, 0, &first));
  ASSERT_OK(convolt_model_class_name(model, 1, &second));
  ASSERT_OK(convolt_model_set(model, "classes=3"));
  EXPECT_STREQ(first, "cat");
  EXPECT_STREQ(second, "dog");
  ASSERT_OK(convolt_destroy(model));
}

TEST(CErrors, EachThreadHasItsOwnMessage) {
  convolt_model* model = nullptr;
  convolt_device* device = nullptr;
  EXPECT_EQ(convolt_model_parse("layers: [rleu]", &model), CONVOLT_INVALID_MODEL);
  std::async(std::launch::async, [&] {
    EXPECT_STREQ(convolt_error_message(), "");
    EXPECT_EQ(convolt_device_open("cuda:99", 0, &device), CONVOLT_UNAVAILABLE);
  }).get();
  EXPECT_TRUE(says("convolt_model_parse: model:1: unknown layer 'rleu'"));

  ASSERT_OK(convolt_device_open("ref", 0, &device));
  EXPECT_EQ(convolt_scaler_unscale(reinterpret_cast<convolt_scaler*>(device)),
            CONVOLT_INVALID_ARGUMENT);
  EXPECT_TRUE(says("'scaler' is a convolt_device; expected a convolt_scaler"));
  ASSERT_OK(convolt_destroy(device));
  EXPECT_EQ(convolt_destroy(device), CONVOLT_INVALID_ARGUMENT);
}

TEST_P(CInterface, DLPackSharesMemoryAndDeletesOnce) {
  convolt_tensor* source = on_device({1, 2, 3, 4});
  DLManagedTensor* exported = nullptr;
  ASSERT_OK(convolt_tensor_to_dlpack(source, &exported));
  EXPECT_EQ(exported->tensor.device_type, device().is_gpu() ? 2 : 1);

  int deletions = 0;
  std::array<int64_t, 2> shape{1, 2};
  DLManagedTensor part = *exported;
  part.tensor.shape = shape.data();
  part.tensor.byte_offset = 4;
  part.context = &deletions;
  part.deleter = [](DLManagedTensor* self) { ++*static_cast<int*>(self->context); };
  convolt_tensor* imported = nullptr;
  part.tensor.strides[1] = 2;
  EXPECT_EQ(convolt_tensor_from_dlpack(place, &part, &imported), CONVOLT_UNSUPPORTED);
  part.tensor.strides = nullptr;
  ASSERT_OK(convolt_tensor_from_dlpack(place, &part, &imported));
  ASSERT_OK(convolt_tensor_write(imported, stream, Values{8, 9}.data(), 8));
  EXPECT_EQ(read(source, 4), (Values{1, 8, 9, 4}));
  EXPECT_EQ(deletions, 0);
  ASSERT_OK(convolt_destroy(imported));
  EXPECT_EQ(deletions, 1);
  exported->deleter(exported);
}

TEST_P(CInterface, DLPackKeepsTheReadOnlyFlag) {
  DLManagedTensorVersioned* exported = nullptr;
  ASSERT_OK(convolt_tensor_to_dlpack_versioned(on_device({-1, 2}), &exported));
  EXPECT_EQ(exported->flags, 0);
  exported->flags = DLManagedTensorVersioned::read_only;
  exported->major_version = 2;
  convolt_tensor* fixed = nullptr;
  EXPECT_EQ(convolt_tensor_from_dlpack_versioned(place, exported, &fixed), CONVOLT_UNSUPPORTED);
  exported->major_version = 1;
  ASSERT_OK(convolt_tensor_from_dlpack_versioned(place, exported, own(fixed)));

  const convolt_spec spec = row(2);
  convolt_operator* op = nullptr;
  convolt_dropout* dropout = nullptr;
  convolt_scaler* scaler = nullptr;
  ASSERT_OK(convolt_operator_create(stream, "relu", &spec, 1, nullptr, own(op)));
  ASSERT_OK(convolt_dropout_create(stream, 0.5, 0, own(dropout)));
  ASSERT_OK(convolt_scaler_create(stream, nullptr, own(scaler)));
  convolt_tensor* other = on_device({0, 0});
  const convolt_operand reading[]{{"x", fixed}, {"y", other}};
  const convolt_operand writing[]{{"x", other}, {"y", fixed}};
  ASSERT_OK(convolt_operator_forward(op, reading, 2, 1, 0));
  EXPECT_EQ(read(other, 2), (Values{0, 2}));
  const auto refuses = [](convolt_status status) { return status != 0 && says("read-only"); };
  EXPECT_TRUE(refuses(convolt_operator_forward(op, writing, 2, 1, 0)));
  EXPECT_TRUE(refuses(convolt_dropout_forward(dropout, other, fixed, 1, 0)));
  EXPECT_TRUE(refuses(convolt_scaler_set_gradients(scaler, &fixed, 1)));
  EXPECT_TRUE(refuses(convolt_tensor_write(fixed, stream, Values{8, 9}.data(), 8)));
  DLManagedTensor* unversioned = nullptr;
  EXPECT_TRUE(refuses(convolt_tensor_to_dlpack(fixed, &unversioned)));
  EXPECT_EQ(read(fixed, 2), (Values{-1, 2}));

  ASSERT_OK(convolt_tensor_to_dlpack_versioned(fixed, &exported));
  EXPECT_EQ(exported->flags, DLManagedTensorVersioned::read_only);
  exported->deleter(exported);
}

TEST_P(CInterface, AFrameGivesWhatItsFileDoes) {
  convolt_model* model = nullptr;
  convolt_network* network = nullptr;
  ASSERT_OK(convolt_model_parse("{input: [3, 1, 1], classes: 3, layers: [flatten]}", own(model)));
  ASSERT_OK(convolt_network_create(model, place, 0, own(network)));
  const std::array<std::uint8_t, 6> pixels{9, 9, 200, 9, 9, 220};
  const std::string file = "P6 2 1 255\n" + std::string(pixels.begin(), pixels.end());
  const auto best = [](convolt_predictions* predictions) {
    convolt_guess guess{};
    int count = 0;
    EXPECT_EQ(convolt_predictions_guesses(predictions, 0, &guess, 1, &count), CONVOLT_OK);
    EXPECT_EQ(convolt_destroy(predictions), CONVOLT_OK);
    return std::pair(guess.label, guess.probability);
  };
  convolt_predictions* found = nullptr;
  ASSERT_OK(convolt_network_infer_bytes(network, file.data(), file.size(), 1, -1, &found));
  const auto [label, probability] = best(found);
  EXPECT_EQ(label, 2);
  convolt_frame frame{pixels.data(), 2, 1, CONVOLT_RGB, CONVOLT_U8};
  ASSERT_OK(convolt_network_infer_frame(network, &frame, 1, -1, &found));
  EXPECT_EQ(best(found), std::pair(2, probability));
  frame.order = CONVOLT_BGR;
  ASSERT_OK(convolt_network_infer_frame(network, &frame, 1, -1, &found));
  EXPECT_EQ(best(found).first, 0);
}

TEST_P(CInterface, ASegmenterGivesAMaskOfTheFramesSize) {
  convolt_model* model = nullptr;
  convolt_network* network = nullptr;
  ASSERT_OK(convolt_model_parse("{task: segment, input: [3, 1, 2], classes: 3, layers: [relu]}",
                                own(model)));
  ASSERT_OK(convolt_network_create(model, place, 0, own(network)));
  const std::array<std::uint8_t, 12> pixels{0, 0, 200, 0, 0, 200, 0, 200, 0, 0, 200, 0};
  const convolt_frame frame{pixels.data(), 4, 1, CONVOLT_RGB, CONVOLT_U8};
  convolt_predictions* found = nullptr;
  convolt_tensor* mask = nullptr;
  ASSERT_OK(convolt_network_infer_frame(network, &frame, 1, -1, own(found)));
  ASSERT_OK(convolt_predictions_mask(found, 0, own(mask)));
  convolt_spec spec{};
  void* data = nullptr;
  ASSERT_OK(convolt_tensor_describe(mask, &spec, &data));
  ASSERT_EQ(spec.shape[0] * spec.shape[1], 4);
  const auto* classes = static_cast<const int*>(data);
  EXPECT_EQ(std::vector(classes, classes + 4), std::vector({2, 2, 1, 1}));
}

TEST_P(CInterface, AnOperatorRunsBothWays) {
  const convolt_spec spec = row(2);
  const convolt_operator_options options{.gradients = 1};
  convolt_operator* op = nullptr;
  ASSERT_OK(convolt_operator_create(stream, "linear: {features: 1, bias: false}", &spec, 1,
                                    &options, own(op)));
  std::array<convolt_operand_info, 2> infos{};
  int count = 0;
  ASSERT_OK(convolt_operator_operands(op, infos.data(), 2, &count));
  EXPECT_EQ(count, 6);
  EXPECT_STREQ(infos[1].name, "weight");
  EXPECT_EQ(infos[1].role, CONVOLT_PARAMETER);

  const convolt_operand forward[]{
      {"x", on_device({1, 2})}, {"weight", on_device({3, 4})}, {"y", on_device({1})}};
  ASSERT_OK(convolt_operator_forward(op, forward, 3, 2, 100));
  EXPECT_EQ(read(forward[2].tensor, 1), Values{122});
  const convolt_operand backward[]{{"dy", on_device({10})}, {"dx", on_device({0, 0})}};
  ASSERT_OK(convolt_operator_backward(op, backward, 2, 1, 0));
  EXPECT_EQ(read(backward[1].tensor, 2), (Values{30, 40}));
}

TEST_P(CInterface, DropoutAndTheLossScaleKeepTheirState) {
  convolt_dropout* dropout = nullptr;
  ASSERT_OK(convolt_dropout_create(stream, 0.5, 42, own(dropout)));
  convolt_tensor* ones = on_device(Values(64, 1));
  convolt_tensor* y = on_device(Values(64));
  ASSERT_OK(convolt_dropout_forward(dropout, ones, y, 1, 0));
  const Values mask = read(y, 64);
  ASSERT_OK(convolt_dropout_forward(dropout, ones, y, 1, 0));
  EXPECT_NE(read(y, 64), mask);
  ASSERT_OK(convolt_dropout_set_position(dropout, 0));
  ASSERT_OK(convolt_dropout_forward(dropout, ones, y, 1, 0));
  ASSERT_OK(convolt_dropout_backward(dropout, ones, ones, 1, 0));
  EXPECT_EQ(read(ones, 64), mask);

  const convolt_scaler_options options{8, 1, 1, 4, 0.5, 1};
  convolt_scaler* scaler = nullptr;
  convolt_tensor* gradient = on_device({16, -4});
  convolt_tensor* scale = nullptr;
  ASSERT_OK(convolt_scaler_create(stream, &options, own(scaler)));
  ASSERT_OK(convolt_scaler_set_gradients(scaler, &gradient, 1));
  ASSERT_OK(convolt_scaler_unscale(scaler));
  ASSERT_OK(convolt_scaler_update(scaler, 0, 0));
  ASSERT_OK(convolt_scaler_scale(scaler, own(scale)));
  EXPECT_EQ(read(gradient, 2), (Values{2, -0.5}));
  convolt_scaler_state state{};
  ASSERT_OK(convolt_scaler_get_state(scaler, &state));
  EXPECT_EQ(state.scale, 32);
  state.scale = 2;
  ASSERT_OK(convolt_scaler_set_state(scaler, &state));
  EXPECT_EQ(read(scale, 1), Values{2});
}

TEST_P(CInterface, ShardedTensorsMultiplyAndGather) {
  const std::array devices{place, place};
  const std::array<int64_t, 2> shape{2, 3};
  const std::array<int64_t, 2> sizes{1, 2};
  const convolt_split columns{1, 2, devices.data(), sizes.data()};
  const convolt_split rows{0, 2, devices.data(), nullptr};
  convolt_sharded *a = nullptr, *turned = nullptr, *product = nullptr, *picked = nullptr;
  Values values{1, 2, 3, 4, 5, 6};
  ASSERT_OK(convolt_sharded_create(shape.data(), 2, &columns, own(a)));
  ASSERT_OK(convolt_sharded_write(a, on_host(values.data(), {CONVOLT_F32, 0, 2, {2, 3}})));
  ASSERT_OK(convolt_sharded_transpose(a, 0, 1, own(turned)));
  ASSERT_OK(convolt_sharded_create(std::array<int64_t, 2>{2, 2}.data(), 2, &rows, own(product)));
  ASSERT_OK(convolt_sharded_addmm(product, a, turned, 2, 0));
  ASSERT_OK(convolt_sharded_clone(product, own(picked)));
  ASSERT_OK(convolt_sharded_gather(product, std::array<int64_t, 2>{1, 0}.data(), 2, picked));
  convolt_tensor* result = nullptr;
  ASSERT_OK(convolt_sharded_read(picked, own(result)));
  EXPECT_EQ(from_host(result), (Values{64, 154, 28, 64}));
}

TEST_P(CInterface, AStepInPartsIsServedFromItsFolder) {
  convolt_model* model = nullptr;
  convolt_network* network = nullptr;
  ASSERT_OK(convolt_model_parse(
      "{input: [2], layers: [linear: {features: 1, bias: false}], train: {precision: f32}}",
      own(model)));
  ASSERT_OK(convolt_model_set(model, "train.loss=mse"));
  ASSERT_OK(convolt_network_create(model, place, CONVOLT_TUNING_OFF, own(network)));
  Values x{1, 2};
  float target = 4;
  convolt_tensor* inputs = on_host(x.data(), row(2));
  convolt_tensor* result = nullptr;
  float loss = 0;
  ASSERT_OK(convolt_network_set_parameter(network, "0.weight", inputs));
  ASSERT_OK(convolt_network_set_learning_rate(network, 0.25));
  ASSERT_OK(convolt_network_forward(network, inputs, own(result)));
  EXPECT_EQ(from_host(result), Values{5});
  ASSERT_OK(convolt_network_backward(network, on_host(&target, row(1)), &loss));
  EXPECT_EQ(loss, 1);
  ASSERT_OK(convolt_network_get_gradient(network, "0.weight", own(result)));
  EXPECT_EQ(from_host(result), (Values{2, 4}));
  ASSERT_OK(convolt_network_update(network));

  const TempDir dir;
  convolt_predictor* predictor = nullptr;
  ASSERT_OK(convolt_network_save(network, dir.path().c_str()));
  ASSERT_OK(convolt_predictor_load(dir.path().c_str(), place, nullptr, own(predictor)));
  ASSERT_OK(convolt_predictor_predict(predictor, inputs, nullptr, own(result)));
  EXPECT_EQ(from_host(result), Values{2.5});
  EXPECT_EQ(convolt_predictor_predict(predictor, on_device(x), nullptr, own(result)),
            device().is_gpu() ? CONVOLT_INVALID_ARGUMENT : CONVOLT_OK);
}

TEST_P(CInterface, LabelsAreOneForEachExample) {
  convolt_model* model = nullptr;
  convolt_network* network = nullptr;
  ASSERT_OK(convolt_model_parse("{input: [1], layers: [linear: {features: 2}]}", own(model)));
  ASSERT_OK(convolt_network_create(model, place, CONVOLT_TUNING_OFF, own(network)));
  Values x{1, 2, 3, 4};
  convolt_tensor* inputs = on_host(x.data(), {CONVOLT_F32, CONVOLT_CHANNELS_FIRST, 2, {4, 1}});
  std::array<int32_t, 4> labels{0, 1, 1, 0};
  const auto step = [&](int64_t rows, int64_t columns) {
    const convolt_spec spec{CONVOLT_I32, CONVOLT_CHANNELS_FIRST, 2, {rows, columns}};
    float loss = 0;
    return convolt_network_train_step(network, inputs, on_host(labels.data(), spec), &loss);
  };
  EXPECT_EQ(step(4, 1), CONVOLT_OK);
  EXPECT_EQ(step(2, 2), CONVOLT_INVALID_ARGUMENT);
  EXPECT_TRUE(says("the labels are 2x2"));
}

TEST_P(CInterface, TrainsOnAFolderAndClassifiesAFile) {
  const TempDir dir;
  for (const std::string split : {"train", "test"}) {
    dir.write(split + "/dark/1.pgm", "P2 1 1 255 10\n");
    dir.write(split + "/light/1.pgm", "P2 1 1 255 240\n");
  }
  convolt_model* model = nullptr;
  convolt_network* network = nullptr;
  double loss = 0;
  double accuracy = 0;
  ASSERT_OK(convolt_model_parse(
      "{layers: [flatten, linear: {features: classes}], train: {lr: 1, precision: f32}}",
      own(model)));
  const std::string folder = dir / ".run";
  for (const int64_t last : {3, 0}) {
    const convolt_train_options options{.folder = folder.c_str(), .resume = 1, .max_steps = last};
    ASSERT_OK(
        convolt_train(model, place, dir.path().c_str(), &options, &loss, &accuracy, own(network)));
    int64_t steps = 0;
    int64_t skipped = 0;
    double scale = 0;
    ASSERT_OK(convolt_network_status(network, &steps, &skipped, &scale));
    EXPECT_EQ(steps, last > 0 ? last : 10);
  }
  EXPECT_EQ(accuracy, 1);

  convolt_tensor* pixels = nullptr;
  convolt_tensor* scores = nullptr;
  const char* name = nullptr;
  ASSERT_OK(convolt_network_model(network, own(model)));
  ASSERT_OK(convolt_model_read_image(model, (dir / "test/light/1.pgm").c_str(), own(pixels)));
  ASSERT_OK(convolt_network_predict(network, pixels, nullptr, own(scores)));
  const Values two = from_host(scores);
  ASSERT_OK(convolt_model_class_name(model, two.at(1) > two.at(0) ? 1 : 0, &name));
  EXPECT_STREQ(name, "light");
}

TEST_P(CInterface, ScoresANetworkByAnyMetricOfItsTask) {
  const TempDir dir;
  for (const std::string split : {"train", "test"}) {
    std::string list = "image,brightness\n";
    for (int i = 0; i < 4; ++i) {
      const std::string file = fmt::format("{}/{}.pgm", split, i);
      dir.write(file, fmt::format("P2 1 1 255 {}\n", 60 * i + std::ssize(split)));
      list += fmt::format("{},{}.5\n", file, i);
    }
    dir.write(split + ".csv", list);
  }
  convolt_model* model = nullptr;
  convolt_network* network = nullptr;
  double loss = 0;
  double value = 0;
  const char* data = dir.path().c_str();
  ASSERT_OK(
      convolt_model_parse("{layers: [flatten, linear: {features: classes}], train: {lr: 0.1, "
                          "epochs: 60, precision: f32}}",
                          own(model)));
  ASSERT_OK(convolt_train(model, place, data, nullptr, &loss, &value, own(network)));
  ASSERT_OK(convolt_network_evaluate(network, data, "loss", &value));
  EXPECT_NEAR(value, loss, 1e-6);
  ASSERT_OK(convolt_network_evaluate(network, data, "r2", &value));
  EXPECT_GT(value, 0.99);
  EXPECT_EQ(convolt_network_evaluate(network, data, "miou", &value), CONVOLT_INVALID_ARGUMENT);
  EXPECT_TRUE(says("mae"));
}

TEST_P(CInterface, ScoresOnlyWhatTrainingHeldOut) {
  const TempDir dir;
  for (int i = 0; i < 80; ++i) {
    dir.write(fmt::format("{}/{}/{}.pgm", i < 40 ? "first" : "second", i % 2 == 0 ? "a" : "b", i),
              fmt::format("P2 1 1 255 {}\n", 3 * i));
  }
  convolt_model* model = nullptr;
  ASSERT_OK(convolt_model_parse(
      "{layers: [flatten, linear: {features: classes}], train: {precision: f32}}", own(model)));
  for (const char* name : {"first", "second"}) {
    const std::string data = dir / name;
    convolt_network* network = nullptr;
    double loss = 0;
    double value = 0;
    ASSERT_OK(convolt_train(model, place, data.c_str(), nullptr, &loss, &value, own(network)));
    ASSERT_OK(convolt_network_evaluate(network, data.c_str(), "loss", &value));
    EXPECT_NEAR(value, loss, 1e-6) << name;
    ASSERT_OK(convolt_network_model(network, own(model)));
  }
}

}  // namespace
}  // namespace convolt::test
