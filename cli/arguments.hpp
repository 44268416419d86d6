#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "convolt/device.hpp"
#include "convolt/preprocessing.hpp"

namespace convolt::cli {

/// The command line. A path that wasn't given is empty.
struct Arguments {
  void (*command)(const Arguments&) = nullptr;  ///< Null if help or the version was printed.

  std::string model;
  std::string weights;
  std::string classes;
  std::string backbone;
  std::vector<std::string> assignments;  ///< Of --set.
  std::vector<std::string> short_forms;  ///< --lr and its kin as assignments, which win over those.
  std::string device = "auto";
  CpuOptions cpu;
  std::string tables;
  std::optional<Tuning> tuning;
  bool json = false;

  std::string data;
  bool skip_unreadable = false;
  std::int64_t memory = 0;
  FloatValues floats = FloatValues::automatic;
  int show = 0;
  bool list = false;

  std::vector<std::string> models;  ///< Of `train`, which takes each as `model` in turn.
  std::string out;
  std::optional<std::int64_t> steps;
  bool resume = false;
  bool fresh_head = false;
  bool partial_weights = false;
  int patience = 0;
  std::optional<double> checkpoint_seconds;
  std::optional<double> rank_timeout;

  std::vector<std::string> inputs;
  std::string output;
  std::string layer;
  bool embed = false;
  std::optional<int> top;
  std::optional<double> threshold;
  std::string detections;
  std::string save_detections;

  std::vector<std::string> runs;
  std::string html;

  bool infer = false;
  bool profile = false;
  double seconds = 1.5;

  std::string dtype;
  bool train = false;
  bool deterministic = false;
  std::uint64_t seed = 0;
  std::vector<std::string> shapes;
  std::string format = "npy";
  std::string dy = "random";
};

/// Throws `ErrorCode::invalid_argument` for a mistake in the call.
Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace convolt::cli
