// A program written against release 0.1.0, with every public name in it. It has to keep compiling
// and passing as it is: add to it, but never change or remove a line.
//
// Usage: promise_program, in an empty folder; under mpirun it checks the communicator alone.

#include <algorithm>
#include <array>
#include <cmath>
#include <convolt/convolt.hpp>
#include <fstream>
#include <iostream>
#include <source_location>

namespace {

using namespace convolt;
namespace fs = std::filesystem;
using Floats = std::vector<float>;

void expect(bool holds, const std::source_location place = std::source_location::current()) {
  if (!holds) throw std::logic_error("line " + std::to_string(place.line()) + " doesn't hold");
}

Floats floats(const Tensor& tensor) {
  const Tensor plain = tensor.to(DType::f32);
  return {plain.values().begin(), plain.values().end()};
}

const Device& cpu() {
  static const Device device("cpu", CpuOptions{.threads = 1, .winograd = false});
  return device;
}

void basics() {
  expect(!version().empty() && CpuOptions::max_threads > 0 && Recipe::max_milestones >= 16);
  expect(size_of(DType::f16) + size_of(DType::bf16) + size_of(DType::f64) + size_of(DType::u8) ==
         13);
  expect(name_of(dtype_of<std::int32_t>()) == "i32" && dtype_of<std::int64_t>() == DType::i64);
  expect(element_count(Shape{2, 3}) == 6 && to_string(Shape{2, 3}) == "2x3");
  const DeviceInfo last = Device::list().back();
  expect(last.available && last.memory_bytes >= 0 && !last.description.empty());
  expect(Device(last.name).info().name == last.name && cpu().name() == "cpu" && !cpu().is_gpu());

  const Floats values{1, 2, 3, 4};
  Tensor x = Tensor::view(values.data(), {1, 2, 2}, Layout::channels_last).clone();
  expect(x.layout() == Layout::channels_last && x.dtype() == DType::f32 && x.bytes() == 16);
  expect(floats(x.reshape({4}).rows(1, 2)) == Floats{3, 2} && x.values<float>().data() == x.data());
  expect(Tensor().empty() && Tensor({3}, DType::i32, Layout::channels_first).size() == 3);
  save_npy("x.npy", Tensor::view(static_cast<const void*>(values.data()), {2, 2}, DType::f32));
  expect(floats(to_batch(load_npy("x.npy"), {2}, 0)) == values);

  const std::array codes{ErrorCode::invalid_argument,
                         ErrorCode::invalid_model,
                         ErrorCode::invalid_data,
                         ErrorCode::unavailable,
                         ErrorCode::unsupported,
                         ErrorCode::out_of_memory,
                         ErrorCode::io,
                         ErrorCode::device,
                         ErrorCode::diverged,
                         ErrorCode::internal};
  ErrorCode code = codes[0];
  try {
    load_npy("absent.npy");
  } catch (const Error& error) {
    code = error.code();
  }
  expect(code == codes[2] && std::runtime_error(Error(code, "why")).what() == std::string("why"));
}

void defaults() {
  const Recipe r = Model::parse("layers: [relu]").recipe();
  expect(r.epochs == 10 && r.batch == 128 && r.lr == 0.01 && r.precision == Precision::automatic);
  expect(r.beta1 == 0.9 && r.beta2 == 0.999 && r.eps == 1e-8 && r.gamma == 0.1);
  const LossScaling s;
  expect(s.initial == 65536 && s.grow_every == 2000 && s.shrink_after == 1);
  expect(s.growth == 2 && s.backoff == 0.5 && s.min == 1);
  expect(CropArea().min == 0.08 && CropArea().max == 1 && Blend().alpha == 1 && Blend().beta == 0);
  expect(CpuOptions().threads == 0 && CpuOptions().winograd && Workload().training);
  expect(NetworkOptions().tuning == Tuning::quick && NetworkOptions().fuse);
  const OperatorOptions o;
  expect(!o.gradients && !o.training && o.seed == 0 && o.tuning == Tuning::quick);
  expect(!o.deterministic && o.fuse && o.tensor_cores && !o.tf32 && !o.workspace_limit);
  const PredictorOptions p;
  expect(p.concurrency == 8 && p.max_batch == 64 && p.max_programs == 8 && p.tuning == Tuning::off);
  const TrainingOptions t;
  expect(!t.resume && !t.max_steps && t.patience == 0 && t.checkpoint_seconds == 600);
  expect(BenchmarkOptions().seconds == 1.5 && !BenchmarkOptions().profile);
}

void operators() {
  const DeviceStream stream(cpu());
  stream.wait_for(DeviceStream(stream.device()));
  expect(stream.native() == nullptr);
  if (cpu().is_gpu()) DeviceStream::adopt(cpu(), nullptr);

  const TensorSpec spec{.shape = {1, 1, 4}, .dtype = DType::f32, .layout = Layout::channels_first};
  expect(spec.matches(TensorSpec::strided(spec.shape, spec.strides(), spec.dtype)));
  expect(spec.size() == 4 && spec.bytes() == 16 && !to_string(spec).empty());
  Floats memory{1, 5, 7, 2};
  const DeviceTensor x = DeviceTensor::view(cpu(), memory.data(), spec, std::shared_ptr<void>());
  expect(x.data() == memory.data() && x.shape() == x.spec().shape && x.device().name() == "cpu");

  Operator pool(stream, "max_pool: {kernel: 2}", spec,
                OperatorOptions{.gradients = true,
                                .training = true,
                                .seed = 1,
                                .tuning = Tuning::full,
                                .deterministic = true,
                                .fuse = false,
                                .tensor_cores = false,
                                .tf32 = false,
                                .workspace_limit = 0});
  const DeviceTensor y(stream, {pool.spec("y").shape, DType::f32});
  const DeviceTensor dx = DeviceTensor::from(stream, Tensor::from(Floats{1, 1, 1, 1}, spec.shape));
  pool.forward({Operand{.name = "x", .tensor = x}, {"y", y}});
  pool.backward({{"dy", y}, {"dx", dx}}, Blend{.alpha = 2, .beta = 1});
  stream.synchronize();
  expect(floats(dx.read(stream)) == Floats{1, 11, 15, 1} && !pool.kernels().empty());
  using Role = OperandInfo::Role;
  const std::array roles{Role::input,  Role::parameter,       Role::statistic,
                         Role::output, Role::output_gradient, Role::gradient};
  const OperandInfo first = Operator(stream, "add", std::vector{spec, spec}).operands().front();
  expect(first.name == "x0" && first.role == roles[0] && first.spec.matches(spec));

  Dropout dropout(stream, 0.5, 42);
  dropout.set_position(3);
  dropout.forward(x, dx, {});
  const Floats dropped = floats(dx.read(stream));
  dropout.backward(x, dx);
  expect(dropped == floats(dx.read(stream)) && dropout.position() == 4);
  expect(dropout.rate() == 0.5 && dropout.seed() == 42);

  LossScaler scaler(
      stream,
      LossScaling{
          .initial = 4, .grow_every = 1, .shrink_after = 1, .growth = 2, .backoff = 0.5, .min = 1});
  dx.write(stream, Tensor::from(Floats{4, 8, 12, 16}, spec.shape));
  scaler.set_gradients({dx});
  scaler.set_state(scaler.state());
  scaler.unscale();
  scaler.update(ScaleUpdate{.zero_on_overflow = true, .stop_update = false});
  expect(floats(dx.read(stream)) == Floats{1, 2, 3, 4});
  expect(scaler.state() ==
         LossScaleState{.scale = 8, .clean_steps = 0, .overflow_steps = 0, .overflow = false});
  expect(floats(scaler.scale().read(stream))[0] + floats(scaler.overflow().read(stream))[0] == 8);
}

void shards() {
  const Split split{.axis = 1, .devices = {cpu(), cpu()}, .sizes = {1, 1}};
  ShardedTensor a = ShardedTensor::from(Tensor::from(Floats{1, 2, 3, 4}, {2, 2}), split);
  ShardedTensor b({2, 2}, split);
  b.uniform(0, 1, 7, 1).zero().copy_from(a).copy_from(a.to_host()).add(a.clone(), 1).multiply(0.5F);
  ShardedTensor c;
  c.resize_as(b).addmm(a, b.transpose(0, 1), 1, 0).save("c.safetensors", "c");
  expect(floats(ShardedTensor::load("c.safetensors", split, "c").to_host()) ==
         Floats{5, 11, 11, 25});
  const std::vector<std::int64_t> order{1, 1};
  const ShardedTensor::Indices indices = order;
  a.gather(indices, b);
  a.scatter_add(indices, b, -1).scatter_add(indices, a.gather(indices), -0.5F).synchronize();
  expect(std::abs(a.norm() - std::sqrt(5)) < 1e-6 && *a.shard_data(1) == 2);
  expect(a.shape() == Shape{2, 2} && a.size() == 4 && a.split().sizes == split.sizes);
}

Model described() {
  Model model({1, 4, 4}, 2);
  const Settings keys{{"name", std::string("stem")}, {"channels", 4},     {"kernel", {3, 3}},
                      {"stride", std::vector{1, 1}}, {"padding", "same"}, {"bias", true}};
  expect(std::get<Setting::List>(keys[2].second.value).size() == 2);
  model.add("conv", keys).add("dropout", {{"p", 0.1}}).add("flatten");
  model.add("linear", {{"name", "head"}, {"features", "classes"}});
  model.set({"input="}).set_input({1, 4, 4}).set_class_count(2).set_crop(1);
  model.set_class_names({"dark", "light"}).normalization() =
      Normalization{.mean = {0.5}, .std = {0.5}};
  const ParameterGroup group{.match = {"head"},
                             .kind = {ParameterKind::linear, ParameterKind::bias},
                             .frozen = false,
                             .init = Initialization::zeros,
                             .optimizer = Optimizer::adamw,
                             .lr = 0.05,
                             .momentum = 0.5,
                             .nesterov = false,
                             .weight_decay = 0,
                             .schedule = Schedule::constant,
                             .epochs = 4};
  model.recipe() = Recipe{.epochs = 4,
                          .batch = 5,
                          .lr = 0.05,
                          .seed = 1,
                          .momentum = 0.9,
                          .nesterov = true,
                          .weight_decay = 1e-4,
                          .label_smoothing = 0.1,
                          .schedule = Schedule::step,
                          .warmup = 0.1,
                          .gamma = 0.5,
                          .milestones = {3},
                          .shuffle = true,
                          .augment = Augmentation{.flip = true,
                                                  .shift = 1,
                                                  .cutout = 1,
                                                  .alternate = true,
                                                  .resized_crop = CropArea{.min = 0.5, .max = 1}},
                          .precision = Precision::f32,
                          .loss_scale = LossScaling{},
                          .recompute = true,
                          .deterministic = true,
                          .optimizer = Optimizer::sgd,
                          .beta1 = 0.8,
                          .beta2 = 0.9,
                          .eps = 1e-6,
                          .clip_norm = 5,
                          .accumulate = 1,
                          .init = Initialization::he,
                          .groups = {group},
                          .loss = Loss::cross_entropy,
                          .class_weights = {1, 2},
                          .test_augment = TestAugmentation{.flip = true, .shift = 1},
                          .evaluate_every = 1};
  [[maybe_unused]] const std::tuple other_choices{Precision::automatic,
                                                  Precision::tf32,
                                                  Precision::f16,
                                                  Precision::bf16,
                                                  Schedule::linear,
                                                  Schedule::cosine,
                                                  Optimizer::muon,
                                                  Loss::bce,
                                                  Loss::mse,
                                                  Initialization::pytorch,
                                                  Initialization::xavier,
                                                  Initialization::normal,
                                                  Initialization::identity,
                                                  Initialization::whiten,
                                                  ParameterKind::conv,
                                                  ParameterKind::norm_weight,
                                                  ParameterKind::norm_bias,
                                                  Tuning::quick,
                                                  Ending::early_stopping,
                                                  Ending::interrupted};
  const Model parsed = Model::parse(model.to_yaml(), "mine");
  expect(parsed.origin() == "mine" && parsed.crop().crop == 1 && parsed.class_count() == 2);
  expect(parsed.input() == model.input() && parsed.class_names()[1] == "light");
  expect(parsed.recipe().epochs == 4 && parsed.normalization().std[0] == 0.5);
  check_classifier(model);
  expect(is_classifier(model) && output_shape(model) == Shape{2} && inference_batch(model) > 0);
  expect(Model().input().empty() && Model::load("lenet").class_count() == 10);
  return model;
}

Dataset pictures(const Model& model) {
  for (int i = 0; i < 20; ++i) {
    const fs::path folder = i % 2 == 0 ? "data/dark" : "data/light";
    fs::create_directories(folder);
    std::ofstream(folder / (std::to_string(i) + ".pgm"))
        << "P2 1 1 255 " << i % 2 * 200 + i << '\n';
  }
  std::ofstream("names.txt") << "dark\nlight\n";
  const ProgressCallback quiet = [](std::int64_t, std::int64_t) {};
  const DataOptions options{.input = {},
                            .crop = 0,
                            .classes = load_class_names("names.txt"),
                            .seed = 0,
                            .test_only = false,
                            .skip_unreadable = true,
                            .memory_budget = 0,
                            .on_progress = quiet,
                            .targets = false};
  Dataset data = Dataset::load("data", data_options(model, options));
  const Examples& train = data.train;
  expect(train.size() == 18 && data.test.labels.size() == 2 && data.validation.inputs.empty());
  expect(!train.is_streamed() && !train.has_targets() && train.targets.empty());
  expect(train.originals != nullptr && train.memory_budget == 0 && data.classes.size() == 2);
  expect(!data.notes.empty() &&
         floats(train.read(0, 1)) == floats(load_image(train.file(0), model.input(), 1)));
  expect(load_images(find_images("data"), model.input(), 0, quiet).shape() == Shape{20, 1, 4, 4});
  expect(measure_normalization(train).mean == measure_normalization(train.inputs).mean);
  return data;
}

fs::path trained(const Model& model, const Dataset& data) {
  Network network(complete(model, data), cpu(),
                  NetworkOptions{.tuning = Tuning::off,
                                 .fuse = true,
                                 .on_tuning = {},
                                 .tables = {TableShard{.device = cpu(), .share = 1}}});
  TrainingOptions options{
      .folder = make_run_folder("runs/mine"),
      .resume = true,
      .max_steps = 3,
      .patience = 9,
      .checkpoint_seconds = 0,
      .should_stop = [] { return false; },
      .on_resume = [](std::int64_t step) { expect(step == 3); },
      .on_progress =
          [](const TrainingProgress& now) {
            expect(now.epoch > 0 && now.step <= now.last_step && now.loss > 0);
            expect(now.examples_per_second > 0 && now.seconds_left >= 0);
          },
      .on_epoch =
          [](const EpochResult& epoch) {
            expect(epoch.status.steps == 4 * epoch.epoch && epoch.held_out.examples == 2);
            expect(epoch.train_loss > 0 && epoch.seconds > 0);
          },
      .ranks = Communicator()};
  check_run_folder(options.folder, false);
  expect(train(network, data, options).ending == Ending::max_steps &&
         has_checkpoint(options.folder));
  options.max_steps.reset();
  const TrainingResult result = train(network, data, options);
  const TrainingStatus& status = result.status;
  expect(status.steps == 16 && status.skipped_steps == 0 && status.loss_scale == 65536);
  expect(result.epochs.size() == 4 && result.best && name_of(result.ending) == "finished");
  expect(result.train_loss > 0 && result.seconds > 0 && result.loading_share >= 0);
  const Evaluation score = evaluate(network, data.test, 2);
  expect(score.accuracy == 1 && score.top5_accuracy == 1 &&
         std::abs(score.loss - result.test.loss) < 1e-5);

  Examples swapped = data.test;
  for (int& label : swapped.labels) label = 1 - label;
  const ClassReport report = evaluate_by_class(network, swapped, 1);
  const ClassScore& dark = report.classes.at(0);
  const Mistake& mistake = report.mistakes.at(0);
  expect(report.overall.accuracy == 0 && dark.accuracy == 0 && dark.guesses.at(1) == dark.examples);
  expect(mistake.guess == data.test.labels[mistake.example] && mistake.probability > 0.5);
  expect(report.mistakes.size() <= ClassReport::max_mistakes);
  return options.folder;
}

void afterwards(const fs::path& folder, const Tensor& inputs) {
  for (const char* name : {run_file::model, run_file::weights, run_file::best, run_file::checkpoint,
                           run_file::metrics, run_file::result, run_file::report}) {
    expect(fs::exists(folder / name));
  }
  const RunSummary run = read_run(folder);
  expect(run.folder == folder && run.parameters == 170 && run.flops > 0 && run.steps == 16);
  expect(run.epochs.size() == 4 && run.held_out == "test" && run.ending == Ending::finished);
  expect(run.test_loss > 0 && run.test_accuracy == 1 && run.seconds > 0 && run.device == "cpu");
  write_comparison({run}, "runs.html");

  Network network = Network::load(folder, cpu(), {.tuning = Tuning::off});
  const Guess guess = best_classes(network.model(), network.predict(inputs), 2)[0][0];
  expect(guess.name == network.model().class_names()[guess.label] && guess.probability > 0.5);
  const Predictor predictor = Predictor::load(
      folder, network.device(),
      PredictorOptions{.concurrency = 1, .max_batch = 2, .max_programs = 2, .tuning = Tuning::off});
  expect(std::ranges::equal(floats(predictor.predict(inputs, "stem")),
                            floats(network.predict(inputs, "stem")),
                            [](float a, float b) { return std::abs(a - b) < 1e-4; }));
  const PredictorUsage usage = predictor.usage();
  expect(usage.programs == 1 && usage.weight_bytes > 0 && predictor.device().name() == "cpu");
  export_onnx(network, "net.onnx");

  network.plan_training(1, 10);
  network.set_learning_rate(0.01);
  network.initialize_from(inputs);
  network.train_step(inputs, {0, 1});
  network.backward_from(network.forward(inputs));
  network.forward(inputs);
  expect(network.backward({0, 1}) > 0 && network.input_gradient().shape() == inputs.shape());
  const ParameterInfo first = network.parameters().front();
  expect(first.name == "stem.weight" && first.trainable && !first.frozen);
  network.set_gradient(first.name, network.gradient(first.name));
  network.update();
  network.set_parameter(first.name, Tensor(first.shape));
  network.save("saved");
  network.save_weights("saved.safetensors");
  network.load_weights("saved.safetensors");
  const WeightsMatch match = network.load_matching_weights("saved/weights.safetensors");
  expect(match.fresh_layers.at(0) == "head" && match.unused_tensors.empty());
  expect(network.status().steps == 2 && floats(network.parameter(first.name)) == Floats(36, 0));

  const Summary summary = summarize(network, Workload{.batch = 2, .training = false});
  const LayerSummary& stem = summary.layers.front();
  expect(stem.name == "stem" && stem.type == "conv" && stem.output == Shape{4, 4, 4});
  expect(stem.parameters < summary.parameters() && stem.flops < summary.flops());
  expect(!summary.kernels.empty() && summary.parameter_bytes > 0 && summary.activation_bytes > 0);
  const BenchmarkResult timed =
      benchmark(network, {}, BenchmarkOptions{.seconds = 0, .profile = false});
  const KernelSummary kernel = std::ranges::max(timed.kernels, {}, &KernelSummary::flops);
  expect(timed.step_ms > 0 && timed.peak_bytes > 0 && timed.skipped_steps == 0);
  expect(!kernel.layer.empty() && !kernel.operation.empty() && !kernel.implementation.empty());
  expect(kernel.flops > 0 && kernel.bytes > 0 && kernel.ms + kernel.floor_ms == 0);

  Network fitted(Model::parse("{input: [1], layers: [linear: {features: 1}], train: {loss: mse}}"),
                 cpu());
  const Tensor one = Tensor::from(Floats{1}, {1, 1});
  const float before = fitted.train_step(one, one);
  fitted.forward(one);
  expect(fitted.backward(one) < before && Predictor(std::move(fitted)).model().input() == Shape{1});
}

// The names that release 0.2.0 added.

void images_for(const Model& trained) {
  expect(ImageFit().crop == 0 && ImageFit().background == ImageFit::white);
  const ImageFit::Rgb grey{9, 9, 9};
  Model model = Model({1, 1, 1}, 2).set_background(grey);
  ImageFit fit = model.crop();
  fit = 0.5;
  expect(fit.crop == 0.5 && fit.background == grey && ImageFit(0.5).crop == 0.5);

  std::ofstream("deep.pgm") << "P2 1 1 65535 2050\n";
  const Tensor deep = load_image("deep.pgm", model);
  expect(deep.dtype() == DType::u16 && dtype_of<std::uint16_t>() == DType::u16);
  expect(floats(deep) == Floats{2050} && floats(load_image("deep.pgm")) == Floats{2050});
  const std::vector<fs::path> files = find_images("data");
  expect(load_images(files, trained, [](std::int64_t, std::int64_t) {}).shape()[3] == 4);
  expect(load_images(files, trained).size() == 320 && load_images(files).size() == 20);
  expect(load_images(files, trained.input(), trained.crop()).size() == 320);

  const Tensor one = Tensor::from(Floats{1}, {1, 1, 1, 1});
  expect(floats(to_batch(one, model, FloatValues::pixels)) == Floats{255});
  expect(floats(to_batch(one, model, FloatValues::raw)) == floats(to_batch(one, model)));
  expect(floats(to_batch(one)) == Floats{1});
}

void records(const Model& model) {
  const DataOptions plain;
  expect(plain.floats == FloatValues::automatic && plain.class_order.empty());
  expect(plain.provenance == nullptr && plain.resume.empty());
  const Dataset data = Dataset::load("data", data_options(model));
  expect(data.held_out.size() == 2 && !data.pixels_from_floats && data.normalization.mean.empty());
  Network network(complete(model, data), cpu());
  const TrainingResult result = train(network, data, {.folder = "runs/recorded"});
  expect(result.folder == "runs/recorded" && fs::exists(result.folder / run_file::trained_on));
  expect(result.test_overlap == 0 && read_run(result.folder).test_overlap == 0);
  expect(name_of(Ending::diverged) == "diverged");

  const fs::path file = result.folder / run_file::weights;
  Model trained = Model(model).follow_weights(file);
  check_inputs(trained, data.test);
  check_inputs(trained, data.test, FloatValues::raw);
  expect(count_overlap(trained, data.train) == 18 && !count_overlap(model, data.train));
  expect(trained.rename_classes({"night", "day"}).class_names()[1] == "day");
  expect(Model().follow_weights(file, WeightsUse::inference).class_names() == data.classes);
  expect(Model().follow_weights(file, WeightsUse::training).class_names() == data.classes);
  expect(Model().follow_weights(file, WeightsUse::fresh_head).class_names().empty());
  expect(MatchOptions().fresh_head && !MatchOptions().partial);
  const MatchOptions whatever_fits{.fresh_head = false, .partial = true};
  expect(network.load_matching_weights(file, whatever_fits).fresh_layers.empty());
}

void surveys() {
  fs::copy("data", "copied", fs::copy_options::recursive);
  fs::copy("copied/light/1.pgm", "copied/light/again.pgm");
  expect(survey_data("data").duplicates.empty());
  const DataSurvey survey = survey_data("copied", {}, "copied.html");
  const DataSurvey::Place place = survey.duplicates.at(0).at(0);
  const DataSurvey::Part& split = survey.splits.at(place.split);
  const DataSurvey::Example& example = split.examples.at(place.example);
  expect(split.name == "train" && split.class_counts.at(1) == 11 && fs::exists("copied.html"));
  expect(example.file == "copied/light/1.pgm" && example.width == 1 && example.height == 1);
  expect(survey.classes.at(example.label) == "light");
  expect(survey.unreadable.empty() && !survey.notes.empty());
}

void ports() {
  Model model;
  model.add_input("x", {2}).add_input("y", {2});
  model.add("add", {{"name", "total"}, {"from", {"x", "y"}}});
  model.add("mul", {{"name", "product"}, {"from", {"x", "y"}}});
  model.add_output("total", "total").add_output("product", "product");
  Network network(model, cpu());
  const PortInfo port = network.inputs().at(1);
  expect(port.name == "y" && port.shape == Shape{2} && network.outputs().size() == 2);
  const NamedTensors inputs{{"x", Tensor::from(Floats{1, 2}, {1, 2})},
                            {"y", Tensor::from(Floats{3, 4}, {1, 2})}};
  expect(floats(network.run(inputs).at("product")) == Floats{3, 8});
  network.backward_from(NamedTensors{{"product", network.forward(inputs).at("total")}});
  expect(floats(network.input_gradient("x")) == Floats{12, 24});
  const Predictor predictor(std::move(network));
  expect(predictor.inputs().size() == predictor.outputs().size());
  expect(floats(predictor.run(inputs).at("total")) == Floats{4, 6});
}

void predictions() {
  Model model({2}, 2);
  check_single_ports(model.add("relu"));
  Network network(model, cpu());
  const Tensor x = Tensor::from(Floats{1, 2}, {1, 2});
  const Prediction best = network.infer(x, PredictionOptions{.top = 2}).at(0);
  expect(best.guesses.size() == 2 && floats(best.values) == Floats{1, 2});
  expect(best.mask.empty() && best.boxes.empty() && interpret(model, x)[0].guesses[0].label == 1);
  expect(Predictor(std::move(network)).infer(x).at(0).guesses.size() == 1);
  const Box box{.x0 = 1, .y0 = 2, .x1 = 3, .y1 = 4, .label = 0, .name = "cell", .score = 1};
  expect(box.x1 > box.x0);
}

/// Whether this process is one of several.
bool communicate() {
  Communicator ranks = Communicator::world();
  ranks = Communicator::world(Communicator::default_timeout / 2);
  Tensor values = Tensor::from(Floats{1, static_cast<float>(ranks.rank())}, {2});
  ranks.broadcast(values);
  ranks.sum(values);
  expect(floats(values) == Floats{static_cast<float>(ranks.size()), 0});
  expect(ranks.local_rank() == ranks.rank() && !ranks.device("cpu", {}).is_gpu());
  return ranks.size() > 1;
}

}  // namespace

int main() try {
  if (communicate()) return 0;
  basics();
  defaults();
  operators();
  shards();
  const Model model = described();
  const Dataset data = pictures(model);
  afterwards(trained(model, data), data.test.inputs);
  limit_threads(1);
  images_for(model);
  records(model);
  surveys();
  ports();
  predictions();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
