#include <cmath>
#include <future>
#include <set>

#include "convolt/runs.hpp"
#include "formats/file.hpp"
#include "objective/metrics.hpp"
#include "objective/task.hpp"
#include "session/weights/snapshot.hpp"
#include "support/files.hpp"
#include "train/run/checkpoint_pace.hpp"
#include "train/run/run_folder.hpp"
#include "train/toy.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;

using Divergence = NetworkOnDevice;
INSTANTIATE_TEST_SUITE_P(On, Divergence, testing::Values("ref", "cpu", "cuda"), by_device);

TEST(RunFolder, HoldsTheModelTheWeightsAndARowForEachFinishedEpoch) {
  const TempDir dir;
  const Dataset data = toy_data();
  Network network(complete(toy_model(), data), Device("ref"));
  const TrainingResult result = train(network, data, {.folder = dir / "a/run", .max_steps = 10});

  Network loaded = Network::load(dir / "a/run", Device("ref"));
  EXPECT_EQ(loaded.model().class_names(), data.classes);
  EXPECT_EQ(all_weights(loaded), all_weights(network));
  std::string rows = "epoch,steps,train_loss,test_loss,test_accuracy,skipped_steps,loss_scale\n";
  for (const int i : {0, 1}) {
    const EpochResult& epoch = result.epochs.at(i);
    rows += fmt::format("{},{},{:.7g},{:.7g},{},0,1\n", i + 1, 4 * (i + 1), epoch.train_loss,
                        epoch.held_out.loss, epoch.held_out.accuracy);
  }
  EXPECT_EQ(read_file(dir / "a/run/metrics.csv"), rows);
}

TEST(RunFolder, NeverOverwritesAFile) {
  for (const std::string name :
       {"model.yaml", "weights.safetensors", "best.safetensors", "metrics.csv"}) {
    const TempDir dir;
    dir.write(name, "precious");
    Network network(toy_model(), Device("ref"));
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"already holds a " + name},
                           [&] { train(network, toy_data(), {.folder = dir.path()}); }));
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {name, "but no checkpoint"}, [&] {
      train(network, toy_data(), {.folder = dir.path(), .resume = true});
    }));
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"is a file"},
                           [&] { train(network, toy_data(), {.folder = dir / name}); }));
    EXPECT_EQ(read_file(dir / name), "precious");
  }
}

TEST(RunFolder, IsTakenFromTheFirstStepOn) {
  const TempDir dir;
  Network first(toy_model(), Device("ref"));
  Network second(toy_model(), Device("ref"));
  const Dataset data = toy_data();
  testing::AssertionResult refused = testing::AssertionFailure();
  testing::AssertionResult locked = testing::AssertionFailure();
  const auto intrude = [&](const TrainingProgress&) {
    refused = fails_with(ErrorCode::invalid_argument, {"already holds"},
                         [&] { train(second, data, {.folder = dir.path()}); });
    locked = fails_with(ErrorCode::invalid_argument, {"in use by another run"},
                        [&] { train(second, data, {.folder = dir.path(), .resume = true}); });
  };
  train(first, data, {.folder = dir.path(), .max_steps = 1, .on_progress = intrude});
  EXPECT_TRUE(refused);
  EXPECT_TRUE(locked);
  EXPECT_EQ(train(second, data, {.folder = dir.path(), .resume = true}).status.steps, 12);
}

TEST(RunFolder, RefusesAModelThatCouldNotBeReadBack) {
  const TempDir dir;
  Network network(toy_model().set_class_names({"a", "b", std::string(5 << 20, 'c')}),
                  Device("ref"));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"model.yaml", "limit"},
                         [&] { train(network, toy_data(), {.folder = dir.path()}); }));
  EXPECT_EQ(network.status().steps, 0);
}

TEST(RunFolder, EachCallerGetsANewOne) {
  const TempDir dir;
  dir.write("runs/net-2", "a file in the way");
  std::vector<std::future<fs::path>> calls(4);
  for (auto& call : calls) call = std::async(std::launch::async, make_run_folder, dir / "runs/net");
  std::set<std::string> names;
  for (auto& call : calls) names.insert(call.get().filename());
  EXPECT_EQ(names, (std::set<std::string>{"net-1", "net-3", "net-4", "net-5"}));
}

/// A run whose checkpoint is of epoch 2 and knows epoch 1 as the best. Epoch 3 is better still and
/// epoch 4 worse, but neither is saved yet. Each epoch's number is its step and its last bias.
class UnsavedBestEpoch : public testing::Test {
 protected:
  UnsavedBestEpoch() {
    open(false);
    folder_->begin(network_, data_, {});
    for (const double accuracy : {0.5, 0.4}) {
      add_epoch(accuracy);
      folder_->save(take_snapshot(network_), history_, std::ssize(history_.epochs), {});
    }
    folder_->finish_saving();
    add_epoch(0.6);
    third_ = take_snapshot_of_weights(network_);
    add_epoch(0.3);
  }

  void open(bool resume) {
    folder_.reset();  // It holds the lock.
    folder_ = std::make_unique<RunFolder>(dir_.path(), network_.model(), data_, resume);
  }

  void add_epoch(double accuracy) {
    const int epoch = static_cast<int>(history_.epochs.size()) + 1;
    network_.set_parameter("2.bias", Tensor::from<float>({0, 0, static_cast<float>(epoch)}, {3}));
    history_.add({.epoch = epoch,
                  .status = {.steps = epoch},
                  .held_out = make_evaluation(1, 20, {{"accuracy", accuracy}})});
  }

  void save_fourth() {
    folder_->save(take_snapshot(network_), history_, 4, third_);
    folder_->finish_saving();
  }

  float epoch_in_best_file() const {
    return read_safetensors(dir_ / "best.safetensors").tensors.at("2.bias").values()[2];
  }

  void expect_best_after_resuming(int epoch) {
    open(true);
    const std::optional<History> resumed = folder_->resume(network_);
    folder_->begin(network_, data_, resumed);
    EXPECT_EQ(resumed.value_or(History({})).best()->epoch, epoch);
    EXPECT_EQ(epoch_in_best_file(), epoch);
    for (const fs::directory_entry& file : fs::directory_iterator(dir_.path())) {
      EXPECT_NE(file.path().extension(), ".tmp");
      EXPECT_EQ(file.path().filename().string().find("best-"), std::string::npos);
    }
  }

  const TempDir dir_;
  const Dataset data_ = toy_data();
  Network network_{complete(toy_model(), data_), Device("ref")};
  History history_{task_of(network_.model()).metric_names()};
  TensorArchive third_;
  std::unique_ptr<RunFolder> folder_;
};

TEST_F(UnsavedBestEpoch, IsWrittenWithTheNextCheckpoint) {
  save_fourth();
  EXPECT_EQ(epoch_in_best_file(), 3);
  expect_best_after_resuming(3);
}

TEST_F(UnsavedBestEpoch, IsDroppedIfThatCheckpointFails) {
  fs::rename(dir_ / "checkpoint.bin", dir_ / "aside");
  fs::create_directory(dir_ / "checkpoint.bin");
  EXPECT_TRUE(fails_with(ErrorCode::io, {"checkpoint.bin"}, [&] { save_fourth(); }));
  EXPECT_EQ(epoch_in_best_file(), 1);
  fs::remove(dir_ / "checkpoint.bin");
  fs::rename(dir_ / "aside", dir_ / "checkpoint.bin");
  expect_best_after_resuming(1);
}

TEST_F(UnsavedBestEpoch, OutlastsAFailureAfterThatCheckpoint) {
  fs::remove(dir_ / "weights.safetensors");
  fs::create_directory(dir_ / "weights.safetensors");
  EXPECT_TRUE(fails_with(ErrorCode::io, {"weights.safetensors"}, [&] { save_fourth(); }));
  fs::remove(dir_ / "weights.safetensors");
  expect_best_after_resuming(3);
}

TEST_F(UnsavedBestEpoch, OfADivergedRunGivesWayWhenTheCheckpointIsResumed) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    folder_->save_scores(history_, third_);
    EXPECT_EQ(epoch_in_best_file(), 3);
    remove_temporary_files(dir_.path());  // As a copy without hidden files would.
    expect_best_after_resuming(1);
  }
}

TEST(RunFolder, ResumedBeforeAnyScoreHasNoBestEpoch) {
  const TempDir dir;
  const Dataset data = toy_data();
  Network network(toy_model(), Device("ref"));
  train(network, data, {.folder = dir.path(), .max_steps = 1});
  fs::copy_file(dir / "weights.safetensors", dir / "best.safetensors");
  train(network, data, {.folder = dir.path(), .resume = true, .max_steps = 2});
  EXPECT_FALSE(fs::exists(dir / "best.safetensors"));
}

TEST(CheckpointPace, SavesEveryEpochUnlessTheCheckpointIsLargeOrTheEpochsMany) {
  EXPECT_TRUE(CheckpointPace().is_due(1, 0, 0));
  EXPECT_TRUE((CheckpointPace{.epochs = 126, .bytes = 19'000'000}.is_due(127, 0, 0)));

  const CheckpointPace large{.epochs = 1, .bytes = 100'000'000};
  EXPECT_FALSE(large.is_due(50, 0, 4.9));
  EXPECT_TRUE(large.is_due(2, 0, 5));
  EXPECT_TRUE(large.is_due(2, 601, 1));

  const CheckpointPace late{.epochs = 640, .bytes = 1000};
  EXPECT_FALSE(late.is_due(649, 0, 0.9));
  EXPECT_TRUE(late.is_due(650, 0, 0));
  EXPECT_TRUE(late.is_due(641, 0, 1));
}

TEST_P(Divergence, InTheFirstEpochLeavesOnlyItsResult) {
  for (const std::string precision : {"f32", "f16", "bf16"}) {
    const TempDir dir;
    Network network = make(toy_model({"train.lr=1e30", "train.precision=" + precision}));
    EXPECT_TRUE(fails_with(ErrorCode::diverged, {"by step", "learning rate"}, [&] {
      train(network, toy_data(4000), {.folder = dir / "run"});
    })) << precision;
    EXPECT_LT(network.status().steps, 500);
    EXPECT_EQ(read_run(dir / "run").ending, Ending::diverged);
    EXPECT_FALSE(fs::exists(dir / "run/weights.safetensors"));
  }
}

TEST_P(Divergence, KeepsTheLastGoodWeights) {
  const TempDir dir;
  Network network = make(toy_model());
  std::vector<float> good;
  const auto ruin = [&](const EpochResult&) {
    good = all_weights(network);
    network.set_learning_rate(1e30);
  };
  EXPECT_TRUE(fails_with(ErrorCode::diverged, {"diverged"}, [&] {
    train(network, toy_data(), {.folder = dir.path(), .on_epoch = ruin});
  }));
  Network saved = Network::load(dir.path(), Device("ref"));
  EXPECT_EQ(all_weights(saved), good);
}

TEST_P(Divergence, KeepsTheBestEpochAndTheMetricsSinceTheLastCheckpoint) {
  const Dataset data = toy_data(8);
  // So late in a run, these two epochs don't both get a checkpoint.
  for (const int last : {200, 201}) {
    const TempDir dir;
    Network network =
        make(toy_model({"train.epochs=300", "train.schedule=constant", "train.lr=0.002"}));
    std::vector<float> best;
    const auto ruin = [&](const EpochResult& epoch) {
      if (epoch.epoch != last) return;
      best = all_weights(network);
      network.set_parameter("2.bias", Tensor::from<float>({NAN, 0, 0}, {3}));
    };
    EXPECT_TRUE(fails_with(ErrorCode::diverged, {"diverged"}, [&] {
      train(network, data, {.folder = dir.path(), .on_epoch = ruin});
    }));
    EXPECT_EQ(read_run(dir.path()).epochs.size(), last);
    network.load_weights(dir / "best.safetensors");
    EXPECT_EQ(all_weights(network), best);
  }
}

TEST_P(Divergence, DoesNotListAnEpochWhoseWeightsAreRefused) {
  const TempDir dir;
  Network network = make(toy_model());
  // Behind a ReLU, this leaves the score finite.
  const auto ruin = [&](const TrainingProgress& now) {
    if (now.step != 8) return;
    Tensor bias = network.parameter("0.bias").clone();
    bias.values()[0] = -INFINITY;
    network.set_parameter("0.bias", bias);
  };
  EXPECT_TRUE(fails_with(ErrorCode::diverged, {"0.bias isn't finite"}, [&] {
    train(network, toy_data(), {.folder = dir.path(), .on_progress = ruin});
  }));
  EXPECT_EQ(read_run(dir.path()).epochs.size(), 1);
}

TEST_P(Divergence, IsAlsoARunThatSkipsEveryStep) {
  Network stuck = make(toy_model({"train.precision=f16", "train.loss_scale=1e30"}));
  EXPECT_TRUE(fails_with(ErrorCode::diverged, {"by step", "overflowed at a loss scale"},
                         [&] { train(stuck, toy_data(4000)); }));

  // A scale that is still falling gets as long as it needs.
  Network recovering =
      make(toy_model({"train.precision=f16", "train.loss_scale={initial: 1e30, backoff: 0.8}"}));
  const TrainingResult result = train(recovering, toy_data(2000));
  EXPECT_GT(result.status.skipped_steps, 200);
  EXPECT_EQ(result.test.accuracy, 1);
}

TEST_P(Divergence, InTheVeryLastUpdateIsNoticedWithoutTestData) {
  const TempDir dir;
  Dataset data = toy_data();
  data.test = {};
  Network network = make(toy_model({"train.lr=1e30", "train.weight_decay=1e30"}));
  EXPECT_TRUE(fails_with(ErrorCode::diverged, {"0.weight isn't finite"},
                         [&] { train(network, data, {.folder = dir.path(), .max_steps = 1}); }));
  EXPECT_FALSE(has_checkpoint(dir.path()));
}

}  // namespace
}  // namespace convolt::test
