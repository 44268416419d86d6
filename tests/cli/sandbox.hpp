#pragma once

#include <gtest/gtest.h>

#include <sys/types.h>

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace convolt::test {

struct Outcome {
  int status = 0;  ///< 128 and its number for a signal.
  std::string out;
  std::string err;

  /// Throws unless the program succeeded and printed one JSON value and nothing else.
  nlohmann::json json() const;
};

/// Holds if the program ended with `status`, printed no result, and said `message`.
testing::AssertionResult failed(const Outcome& outcome, int status, std::string_view message);

/// A folder in which the built programs run as a user would start them. It holds `net.yaml`, a
/// small classifier, and `data/`: 12 training and 3 test images of the classes `blue` and `red`.
class Sandbox : public testing::Test {
 protected:
  using Words = std::vector<std::string>;

  Sandbox();

  /// Runs a program of the build's bin/. With `on_terminal`, its standard error is a terminal.
  /// `meanwhile` gets its process while it runs.
  Outcome run(const std::string& program, Words arguments, bool on_terminal = false,
              const std::function<void(pid_t)>& meanwhile = {}) const;

  Outcome convolt(const Words& arguments) const { return run("convolt", arguments); }

  /// Trains net.yaml on data/, and returns what --json printed.
  nlohmann::json train(const Words& more = {}) const;

  /// Writes `count` BMP files of a slightly varying colour into `folder`.
  void write_images(const std::filesystem::path& folder, int count, int red, int blue) const;

  TempDir dir;
};

}  // namespace convolt::test
