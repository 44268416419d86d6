#include "cli/sandbox.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <future>
#include <nlohmann/json.hpp>

#include "formats/file.hpp"

namespace convolt::test {
namespace {

/// 4×4 pixels of one colour, 24 bits each.
std::string bmp(int red, int green, int blue) {
  std::string file = "BM";
  for (const int word : {102, 0, 54, 40, 4, 4, 1 | 24 << 16, 0, 48, 0, 0, 0, 0}) {
    for (int shift = 0; shift < 32; shift += 8) file += static_cast<char>(word >> shift);
  }
  for (int pixel = 0; pixel < 16; ++pixel) {
    for (const int value : {blue, green, red}) file += static_cast<char>(value);
  }
  return file;
}

/// Reads until the last writer has gone, and closes the descriptor.
std::string drain(int descriptor) {
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(descriptor, buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), count);
  }
  close(descriptor);
  return text;
}

/// The reading and the writing end.
std::array<int, 2> open_channel(bool terminal) {
  std::array<int, 2> ends{-1, -1};
  if (terminal) {
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
    if (unlockpt(ends[0]) == 0) ends[1] = open(ptsname(ends[0]), O_WRONLY | O_NOCTTY);
  } else if (pipe(ends.data()) != 0) {
    ends[1] = -1;
  }
  if (ends[1] < 0) throw std::runtime_error("can't open a pipe or a terminal");
  return ends;
}

}  // namespace

nlohmann::json Outcome::json() const {
  if (status != 0) throw std::runtime_error(fmt::format("exit status {}: {}", status, err));
  return nlohmann::json::parse(out);
}

testing::AssertionResult failed(const Outcome& outcome, int status, std::string_view message) {
  const bool said_so = outcome.err.find(message) != std::string::npos;
  return testing::AssertionResult(outcome.status == status && outcome.out.empty() && said_so)
         << "exit status " << outcome.status << "\n"
         << outcome.out << outcome.err;
}

Sandbox::Sandbox() {
  dir.write("net.yaml", R"(input: [3, 4, 4]
layers:
  - conv: {name: stem, channels: 8, kernel: 3}
  - relu
  - flatten
  - linear: {features: classes}
train: {epochs: 2, batch: 5, lr: 0.1, precision: f32}
)");
  write_images("data/train/blue", 6, 0, 200);
  write_images("data/train/red", 6, 200, 0);
  write_images("data/test/blue", 1, 10, 190);
  write_images("data/test/red", 2, 190, 10);
}

Outcome Sandbox::run(const std::string& program, Words arguments, bool on_terminal,
                     const std::function<void(pid_t)>& meanwhile) const {
  arguments.insert(arguments.begin(), {"env", "TERM=xterm", binary_dir() / "bin" / program});
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  const TempDir logs;
  const auto [reader, writer] = open_channel(on_terminal);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, dir.path().c_str());
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (logs / "out").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, writer, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(writer);
  auto log = std::async(std::launch::async, drain, reader);
  if (error == 0 && meanwhile) meanwhile(child);
  std::string err = log.get();
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) < 0)
    throw std::runtime_error("can't run " + program);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(logs / "out"),
          std::move(err)};
}

nlohmann::json Sandbox::train(const Words& more) const {
  Words words{"train", "net.yaml", "--data", "data", "--json"};
  words.insert(words.end(), more.begin(), more.end());
  return convolt(words).json();
}

void Sandbox::write_images(const std::filesystem::path& folder, int count, int red,
                           int blue) const {
  for (int i = 0; i < count; ++i) {
    dir.write(folder / fmt::format("{}.bmp", i), bmp(red + i, 100 + 5 * i, blue + i));
  }
}

}  // namespace convolt::test
