#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "cli/sandbox.hpp"
#include "formats/file.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;

bool has_ended(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

/// Or until the process ends.
void wait_for_file(const fs::path& file, pid_t child) {
  while (!fs::exists(file) && !has_ended(child))
    std::this_thread::sleep_for(std::chrono::microseconds(100));
}

class Resume : public Sandbox {
 protected:
  static Words command(const std::string& out, const Words& more = {}) {
    Words words{"train",        "net.yaml",
                "--data",       "data",
                "--out",        out,
                "--resume",     "--json",
                "--device=cpu", "--deterministic",
                "--set",        "layers.1=dropout",
                "--set",        "train.augment.shift=1"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  bool same_results(const std::string& a, const std::string& b) const {
    const auto same = [&](const char* name) {
      return read_file(dir / a / name) == read_file(dir / b / name);
    };
    return same("weights.safetensors") && same("best.safetensors") && same("metrics.csv");
  }
};

TEST_F(Resume, NeedsAFolderWhichMayBeTheModel) {
  EXPECT_TRUE(failed(convolt({"train", "net.yaml", "--data", "data", "--resume"}), 2, "--out"));
  EXPECT_EQ(train({"--out", "a", "--steps", "4"}).at("ending"), "max_steps");
  EXPECT_TRUE(
      failed(convolt({"train", "net.yaml", "--data", "data", "--out", "a"}), 2, "add --resume"));
  EXPECT_TRUE(failed(convolt({"train", "a", "--data", "data", "--resume", "--epochs", "3"}), 2,
                     "train.epochs was 2"));
  const Outcome outcome = convolt({"train", "a", "--data", "data", "--resume", "--json"});
  EXPECT_EQ(outcome.json().at("steps"), 6);
  EXPECT_NE(outcome.err.find("resuming after step 4"), std::string::npos);
}

TEST_F(Resume, NoticesOneChangedImageAmongMany) {
  for (int i = 0; i < 600; ++i)
    dir.write(fmt::format("many/train/{}/{:03}.pgm", i % 2, i),
              fmt::format("P2 1 1 255 {}", i % 200));
  dir.write("many/test/0/0.pgm", "P2 1 1 255 222");
  const Words words{"train", "net.yaml", "--data=many", "--out=a", "--resume", "--steps=1"};
  ASSERT_EQ(convolt(words).status, 0);
  dir.write("many/train/0/002.pgm", "P2 1 1 255 250");
  EXPECT_TRUE(failed(convolt(words), 2, "training data has other files or values"));
}

TEST_F(Resume, CarriesOnFromCtrlCSigtermAndAHangUp) {
  const Words endless{"--epochs", "100000000"};
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const std::string out = std::to_string(signal);
    const Outcome stopped = run("convolt", command(out, endless), false, [&](pid_t child) {
      wait_for_file(dir / out / "checkpoint.bin", child);
      kill(child, signal);
      kill(child, signal);
    });
    ASSERT_EQ(stopped.status, 128 + signal) << stopped.err;
    const std::int64_t steps = nlohmann::json::parse(stopped.out).at("steps");

    Words further = endless;
    further.emplace_back("--steps=0");
    EXPECT_EQ(convolt(command(out, further)).json().at("steps"), steps);
    further.back() = "--steps=" + std::to_string(steps + 2);
    const Outcome resumed = convolt(command(out, further));
    EXPECT_EQ(resumed.json().at("train_loss"),
              convolt(command(out + "-unbroken", further)).json().at("train_loss"));
  }
}

/// Set CONVOLT_KILLS for more than a few.
TEST_F(Resume, SurvivesSigkillAtAnyMoment) {
  const char* wanted = std::getenv("CONVOLT_KILLS");
  const int kills = wanted != nullptr ? std::stoi(wanted) : 6;
  const Words more{"--epochs", "6", "--checkpoint-seconds", "1e-6"};
  const double seconds = convolt(command("unbroken", more)).json().at("train_seconds");

  std::mt19937 random(1);
  for (int killed = 0, round = 0; killed < kills; ++round) {
    ASSERT_LT(round, 50 * kills) << "the runs end before they can be killed";
    const std::string out = std::to_string(round);
    // Most of such a run goes on writing its files, so that is where the kills land.
    const std::chrono::duration<double> delay(
        std::uniform_real_distribution(0.0, 1.2 * seconds)(random));
    const Outcome outcome = run("convolt", command(out, more), false, [&](pid_t child) {
      wait_for_file(dir / out, child);
      std::this_thread::sleep_for(delay);
      kill(child, SIGKILL);
    });
    killed += outcome.status == 128 + SIGKILL ? 1 : 0;
    ASSERT_EQ(convolt(command(out, more)).json().at("steps"), 18);
    ASSERT_TRUE(same_results(out, "unbroken")) << out;
    EXPECT_EQ(std::distance(fs::directory_iterator(dir / out), {}), 8);
  }
}

/// Writes fail as on a full disk, in this process and those that it starts.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

TEST_F(Resume, AFullDiskLeavesTheLastCheckpointWhole) {
  convolt(command("a", {"--steps", "2"})).json();
  const std::string checkpoint = read_file(dir / "a/checkpoint.bin");
  const Outcome outcome = [&] {
    const FileSizeLimit limit(checkpoint.size() - 1);
    return convolt(command("a"));
  }();
  EXPECT_TRUE(failed(outcome, 1, "a/checkpoint.bin: can't be written"));
  EXPECT_TRUE(failed(outcome, 1, "last checkpoint is whole"));
  EXPECT_TRUE(read_file(dir / "a/checkpoint.bin") == checkpoint);
  convolt(command("a")).json();
  convolt(command("unbroken")).json();
  EXPECT_TRUE(same_results("a", "unbroken"));
}

}  // namespace
}  // namespace convolt::test
