#include <cstdlib>

#include "formats/file.hpp"
#include "train/pictures.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;

/// Each call has a new network, as a new process would.
TrainingResult run(const Model& model, const Dataset& data, const TrainingOptions& options,
                   const Device& device = Device("ref")) {
  Network network(complete(model, data), device);
  return train(network, data, options);
}

void expect_same_files(const fs::path& a, const fs::path& b) {
  for (const char* name : {"weights.safetensors", "best.safetensors"}) {
    EXPECT_TRUE(read_file(a / name) == read_file(b / name)) << name;
  }
  EXPECT_EQ(read_file(a / "metrics.csv"), read_file(b / "metrics.csv"));
}

/// A tuning cache of the test's own, for the length of a scope.
class OwnCache {
 public:
  OwnCache() {
    if (const char* before = std::getenv(variable)) before_ = before;
    setenv(variable, (dir_ / "cache").c_str(), 1);
  }
  OwnCache(const OwnCache&) = delete;
  OwnCache& operator=(const OwnCache&) = delete;
  ~OwnCache() { before_ ? setenv(variable, before_->c_str(), 1) : unsetenv(variable); }

  void clear() const { fs::remove_all(dir_ / "cache"); }

 private:
  static constexpr const char* variable = "XDG_CACHE_HOME";
  TempDir dir_;
  std::optional<std::string> before_;
};

class Resuming : public DeviceTest {
 protected:
  Resuming() { write_pictures(dir); }

  /// Stops within epochs, at the end of one, and before its small last batch.
  TrainingResult expect_same_bits_when_resumed(const Model& model) {
    const Dataset data = load_pictures(dir, model);
    const TempDir runs;
    const OwnCache cache;
    // Whatever a run that tunes leaves in the cache must not matter.
    run(Model(model).set({"train.deterministic=false"}), data, {.max_steps = 1}, device());
    const TrainingResult unbroken = run(model, data, {.folder = runs / "a"}, device());
    for (const int step : {0, 8, 19, 23}) {
      cache.clear();
      EXPECT_EQ(
          run(model, data, {.folder = runs / "b", .resume = true, .max_steps = step}, device())
              .status.steps,
          step);
    }
    const TrainingResult resumed =
        run(model, data, {.folder = runs / "b", .resume = true}, device());
    expect_same_files(runs / "a", runs / "b");
    EXPECT_EQ(resumed.train_loss, unbroken.train_loss);
    EXPECT_EQ(resumed.test.loss, unbroken.test.loss);
    EXPECT_EQ(resumed.status.skipped_steps, unbroken.status.skipped_steps);
    EXPECT_EQ(resumed.epochs.size(), 4);
    return resumed;
  }

  TempDir dir;
};
INSTANTIATE_TEST_SUITE_P(On, Resuming, testing::Values("ref", "cpu", "cuda"), by_device);

TEST_P(Resuming, GivesTheBitsOfAnUnbrokenRun) {
  const TrainingResult result = expect_same_bits_when_resumed(picture_model());
  EXPECT_GT(result.status.skipped_steps, 0);
  EXPECT_LT(result.status.skipped_steps, 16);
}

TEST_P(Resuming, DoesSoWithCropsFromTheHost) {
  expect_same_bits_when_resumed(picture_model({"train.augment.resized_crop=[0.3,1]"}));
}

TEST_P(Resuming, DoesSoWithAnAverageAndEveryAugmentation) {
  expect_same_bits_when_resumed(picture_model(
      {"train.ema=0.9", "train.class_weights=balanced",
       "train.augment={vertical_flip: true, rotate: 20, scale: [0.8, 1.2], color: 0.2, mixup: 0.5, "
       "cutmix: 1}"}));
}

TEST_P(Resuming, MovesToTheCpuAndBack) {
  const Device cpu("cpu");
  for (const std::string precision : {"f32", "auto"}) {
    const Model model = picture_model({"train.precision=" + precision, "train.loss_scale="});
    const Dataset data = load_pictures(dir, model);
    const fs::path folder = dir / precision;
    run(model, data, {.folder = folder, .max_steps = 3}, cpu);
    const TrainingResult there =
        run(model, data, {.folder = folder, .resume = true, .max_steps = 13}, device());
    EXPECT_EQ(there.status.loss_scale > 1, precision == "auto" && device().is_gpu());
    const TrainingResult back = run(model, data, {.folder = folder, .resume = true}, cpu);
    EXPECT_EQ(back.status.loss_scale, 1);
    EXPECT_EQ(back.status.steps, 32);
    // Under auto, a GPU skips steps while its loss scale falls, and so takes another course.
    if (precision == "f32") {
      EXPECT_NEAR(back.train_loss, run(model, data, {}, cpu).train_loss, 1e-4);
    }
  }
}

TEST(Resume, AfterAnInterruptionAtAnyMomentChangesNothing) {
  const TempDir dir;
  const Dataset data = toy_data();
  const Model model = toy_model({"layers.1=dropout"});
  run(model, data, {.folder = dir / "unbroken"});
  for (int asked = 0;; ++asked) {
    const fs::path folder = dir / std::to_string(asked);
    const auto should_stop = [left = asked]() mutable { return left-- == 0; };
    const TrainingResult stopped = run(model, data, {.folder = folder, .should_stop = should_stop});
    EXPECT_EQ(run(model, data, {.folder = folder, .resume = true}).ending, Ending::finished);
    expect_same_files(dir / "unbroken", folder);
    if (stopped.ending == Ending::interrupted) continue;
    EXPECT_GT(asked, 6);
    break;
  }
}

TEST(Resume, OfAFinishedRunTakesNoStepAndMendsItsFiles) {
  const TempDir dir;
  const TrainingResult first = run(toy_model(), toy_data(), {.folder = dir / "a"});
  fs::copy(dir / "a", dir / "b");
  for (const char* name : {"weights.safetensors", "best.safetensors", "metrics.csv"})
    fs::remove(dir / "b" / name);
  dir.write("b/.convolt-1-1.tmp", "left by a killed process");

  const TrainingResult again = run(toy_model(), toy_data(),
                                   {.folder = dir / "b",
                                    .resume = true,
                                    .max_steps = 3,
                                    .on_progress = [](const TrainingProgress&) { ADD_FAILURE(); }});
  EXPECT_EQ(again.status.steps, 12);
  EXPECT_EQ(again.seconds, first.seconds);
  EXPECT_EQ(again.train_loss, first.train_loss);
  EXPECT_EQ(again.test.loss, first.test.loss);
  expect_same_files(dir / "a", dir / "b");
  EXPECT_FALSE(fs::exists(dir / "b/.convolt-1-1.tmp"));
}

TEST(Resume, ThatDiesLeavesNoWordOfTheEarlierEnding) {
  const TempDir dir;
  run(toy_model(), toy_data(), {.folder = dir.path(), .max_steps = 1});
  ASSERT_TRUE(fs::exists(dir / "result.json") && fs::exists(dir / "report.html"));
  const auto die = [](const EpochResult&) { throw std::logic_error("dead"); };
  EXPECT_THROW(
      run(toy_model(), toy_data(), {.folder = dir.path(), .resume = true, .on_epoch = die}),
      std::logic_error);
  EXPECT_FALSE(fs::exists(dir / "result.json") || fs::exists(dir / "report.html"));
}

TEST(Resume, StartsAgainWhereARunDiedBeforeItsFirstCheckpoint) {
  const TempDir dir;
  const auto copy_folder = [&](const TrainingProgress&) { fs::copy(dir / "a", dir / "b"); };
  run(toy_model(), toy_data(), {.folder = dir / "a", .max_steps = 1, .on_progress = copy_folder});
  ASSERT_FALSE(has_checkpoint(dir / "b"));
  EXPECT_EQ(run(toy_model(), toy_data(), {.folder = dir / "b", .resume = true}).status.steps, 12);
}

TEST(Resume, RefusesAnotherModelOrOtherDataByName) {
  const TempDir dir;
  run(toy_model(), toy_data(), {.folder = dir.path(), .max_steps = 5});
  const std::string checkpoint = read_file(dir / "checkpoint.bin");
  const auto refused = [&](const Model& model, const Dataset& data, std::string_view why) {
    return fails_with(ErrorCode::invalid_argument, {why},
                      [&] { run(model, data, {.folder = dir.path(), .resume = true}); });
  };
  EXPECT_TRUE(refused(toy_model({"train.lr=0.2"}), toy_data(), "train.lr was 0.1, and is 0.2 now"));
  EXPECT_TRUE(
      refused(toy_model({"layers.1=tanh"}), toy_data(), "layers.1 was 'relu', and is 'tanh'"));
  EXPECT_TRUE(refused(toy_model({"layers.0.features=9"}), toy_data(), "features was 8, and is 9"));
  EXPECT_TRUE(refused(toy_model(), toy_data(30), "training data had 29 examples, and has 30"));
  Dataset data = toy_data();
  data.test.labels[3] = (data.test.labels[3] + 1) % 3;
  EXPECT_TRUE(refused(toy_model(), data, "test data has other labels"));
  data.train.inputs.values()[50] += 1;
  EXPECT_TRUE(refused(toy_model(), data, "training data has other files or values"));
  data.classes[2] = "d";
  EXPECT_TRUE(refused(toy_model(), data, "classes.2 was 'c', and is 'd'"));
  EXPECT_TRUE(read_file(dir / "checkpoint.bin") == checkpoint);
}

TEST(Resume, KnowsItsImagesWhereverTheyLie) {
  const TempDir first;
  const TempDir second;
  write_pictures(first);
  write_pictures(second);
  const Model model = picture_model();
  const auto resume_to = [&](int step, const TempDir& place) {
    run(model, load_pictures(place, model),
        {.folder = first / "run", .resume = true, .max_steps = step});
  };
  resume_to(1, first);
  resume_to(2, second);
  second.write("data/test/r/30.ppm", read_file(second / "data/test/r/33.ppm"));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"test data has other files"},
                         [&] { resume_to(3, second); }));
}

TEST(Resume, NamesADamagedCheckpointAndLeavesTheFolderAlone) {
  const TempDir dir;
  run(toy_model(), toy_data(), {.folder = dir.path(), .max_steps = 5});
  const std::string weights = read_file(dir / "weights.safetensors");
  dir.write("checkpoint.bin", read_file(dir / "checkpoint.bin", 1000));
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_data, {"checkpoint.bin", "cut short", "weights.safetensors"},
                 [&] { run(toy_model(), toy_data(), {.folder = dir.path(), .resume = true}); }));
  EXPECT_TRUE(read_file(dir / "weights.safetensors") == weights);
  EXPECT_TRUE(fs::exists(dir / "model.yaml"));
}

/// Dies soon after the fourth step, as if killed, and returns the step that is resumed.
std::int64_t step_saved(const Model& model, double checkpoint_seconds) {
  const TempDir dir;
  const auto die = [](const TrainingProgress& now) {
    if (now.step > 4) throw std::runtime_error("killed");
  };
  EXPECT_THROW(
      run(model, toy_data(),
          {.folder = dir.path(), .checkpoint_seconds = checkpoint_seconds, .on_progress = die}),
      std::runtime_error);
  std::int64_t saved = -1;
  run(model, toy_data(),
      {.folder = dir.path(), .resume = true, .on_resume = [&](std::int64_t step) {
         saved = step;
       }});
  return saved;
}

TEST(Checkpoints, FollowEpochsAndTheClockUnlessSwitchedOff) {
  EXPECT_EQ(step_saved(toy_model(), 0), 4);
  Model unscored = toy_model();
  unscored.recipe().evaluate_every = 0;
  EXPECT_EQ(step_saved(unscored, 0), -1);
  EXPECT_GT(step_saved(toy_model({"train.batch=1"}), 1e-9), 0);
  EXPECT_EQ(step_saved(toy_model({"train.batch=1"}), 0), -1);
}

TEST(EarlyStopping, KeepsTheBestWeightsAndCanBeOverruled) {
  const TempDir dir;
  Dataset data = toy_data();
  data.validation = toy_examples(30, 3);
  // The more it learns, the worse it does on these.
  for (int& label : data.validation.labels) label = (label + 1) % 3;
  const Model model = toy_model({"train.epochs=9"});
  TrainingOptions options{.folder = dir.path(), .resume = true, .patience = 2};
  const TrainingResult result = run(model, data, options);
  EXPECT_EQ(result.ending, Ending::early_stopping);
  ASSERT_EQ(result.epochs.size(), 3);
  const EpochResult best = result.best.value_or(EpochResult());
  EXPECT_EQ(best.epoch, 1);

  Network network = Network::load(dir.path(), Device("ref"));
  EXPECT_EQ(evaluate(network, data.test).loss, result.test.loss);
  network.load_weights(dir / "best.safetensors");
  EXPECT_EQ(evaluate(network, data.validation).loss, best.held_out.loss);

  EXPECT_EQ(run(model, data, options).epochs.size(), 3);
  options.patience = 100;
  EXPECT_EQ(run(model, data, options).epochs.size(), 9);
}

}  // namespace
}  // namespace convolt::test
