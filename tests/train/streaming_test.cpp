#include "formats/file.hpp"
#include "train/pictures.hpp"

namespace convolt::test {
namespace {

using Changes = std::vector<std::string>;

class Streaming : public DeviceTest {
 protected:
  Streaming() { write_pictures(dir); }

  /// The weights, then the test loss.
  std::vector<float> outcome(const Model& model, const Dataset& data,
                             const TrainingOptions& options = {}) const {
    Network network(complete(model, data), device());
    const TrainingResult result = train(network, data, options);
    std::vector<float> values = all_weights(network);
    values.push_back(static_cast<float>(result.test.loss));
    return values;
  }

  TempDir dir;
};
INSTANTIATE_TEST_SUITE_P(On, Streaming, testing::Values("ref", "cpu", "cuda"), by_device);

TEST_P(Streaming, GivesTheBitsOfAResidentSet) {
  for (const Changes& changes :
       {Changes{}, Changes{"train.batch=1", "data.crop=0.8"},
        Changes{"train.augment.flip=alternate"}, Changes{"train.augment.resized_crop=[0.3,1]"}}) {
    const Model model = picture_model(changes);
    const Dataset streamed = load_pictures(dir, model, 1);
    ASSERT_TRUE(streamed.train.is_streamed());
    EXPECT_EQ(outcome(model, streamed), outcome(model, load_pictures(dir, model)))
        << testing::PrintToString(changes);
  }
}

TEST_P(Streaming, CarriesTargetsAsItDoesLabels) {
  const Model model = picture_model({"train.loss=bce"});
  Dataset streamed = load_pictures(dir, model, 1);
  Examples& train = streamed.train;
  Tensor targets({train.size(), 3});
  for (int i = 0; i < train.size(); ++i) targets.values()[3 * i + train.labels[i]] = 1;
  train.targets = targets;
  train.labels.clear();
  EXPECT_EQ(outcome(model, streamed), outcome(model, load_pictures(dir, model)));
}

TEST_P(Streaming, ResumesAResidentRunAndTheOtherWayRound) {
  const Model model = picture_model();
  const Dataset resident = load_pictures(dir, model);
  const Dataset streamed = load_pictures(dir, model, 1);
  outcome(model, resident, {.folder = dir / "run", .max_steps = 11});
  outcome(model, streamed, {.folder = dir / "run", .resume = true, .max_steps = 21});
  EXPECT_EQ(outcome(model, resident, {.folder = dir / "run", .resume = true}),
            outcome(model, resident));
}

TEST_P(Streaming, AlsoTakesArraysThatAreTooLargeForTheDevice) {
  Dataset data = toy_data();
  const std::vector<float> resident = outcome(toy_model(), data);
  data.train.memory_budget = data.test.memory_budget = 1;
  EXPECT_EQ(outcome(toy_model(), data), resident);
}

TEST_P(Streaming, CropsChangeWhatIsLearned) {
  const Dataset data = load_pictures(dir, picture_model());
  EXPECT_NE(outcome(picture_model({"train.augment.resized_crop=[0.3,1]"}), data),
            outcome(picture_model(), data));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"'resized_crop' needs images"}, [&] {
    outcome(toy_model({"train.augment.resized_crop=[0.3,1]"}), toy_data());
  }));
}

TEST_P(Streaming, SavesTheRunWhenAFileGoesBad) {
  const Model model = picture_model();
  const Dataset data = load_pictures(dir, model, 1);
  const std::vector<float> unbroken = outcome(model, data);
  for (const std::string file : {"data/train/g/7.ppm", "data/test/r/30.ppm"}) {
    const TempDir run;
    const std::string bytes = read_file(dir / file);
    const auto damage = [&](const EpochResult&) { dir.write(file, "P6"); };
    EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {file, "saved after step"}, [&] {
      outcome(model, data, {.folder = run.path(), .on_epoch = damage});
    }));
    dir.write(file, bytes);
    EXPECT_EQ(outcome(model, data, {.folder = run.path(), .resume = true}), unbroken);
  }

  // The user has no good copy, and puts another image in its place.
  const TempDir run;
  const auto damage = [&](const EpochResult&) { dir.write("data/train/g/7.ppm", "P6"); };
  EXPECT_THROW(outcome(model, data, {.folder = run.path(), .on_epoch = damage}), Error);
  dir.write("data/train/g/7.ppm", read_file(dir / "data/test/r/30.ppm"));
  EXPECT_NE(outcome(Model::load(run.path()), data, {.folder = run.path(), .resume = true}),
            unbroken);
}

}  // namespace
}  // namespace convolt::test
