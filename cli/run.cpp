#include <fmt/core.h>
#include <algorithm>
#include <cctype>
#include <cstring>
#include "commands.hpp"
#include "convolt/error.hpp"
#include "convolt/files.hpp"
#include "layer_arrays.hpp"
#include "setup.hpp"
#include "text.hpp"

namespace convolt::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_arrays(const std::string& message) {
  throw Error(ErrorCode::invalid_argument, message);
}

/// By the name of its input, which is empty if none is given.
std::map<std::string, fs::path> input_files(const std::vector<std::string>& inputs) {
  std::map<std::string, fs::path> files;
  for (const std::string& input : inputs) {
    std::error_code ignored;
    const std::size_t sign = fs::exists(input, ignored) ? std::string::npos : input.find('=');
    const std::string name = sign == std::string::npos ? "" : input.substr(0, sign);
    if (name.empty() && inputs.size() > 1) {
      refuse_arrays(fmt::format(
          "with several inputs, each is given as NAME=FILE.npy, but found '{}'", input));
    }
    if (!files.emplace(name, input.substr(sign + 1)).second)
      refuse_arrays(fmt::format("the input '{}' is given twice", name));
  }
  return files;
}

/// Gives an array without a name that of the network's input.
void name_lone_input(NamedTensors& arrays, const std::vector<PortInfo>& ports) {
  auto lone = arrays.extract("");
  if (lone.empty()) return;
  if (ports.size() > 1) {
    refuse_arrays(
        fmt::format("the model has {} inputs; give each as NAME=FILE.npy, such as {}=x.npy",
                    ports.size(), ports[0].name));
  }
  arrays[ports[0].name] = lone.mapped();
}

/// An ONNX file may call an output anything, such as "../x" or "logits:0".
fs::path file_for(std::string name, const fs::path& folder, const std::vector<fs::path>& taken) {
  constexpr std::size_t longest = 200;
  name.resize(std::min(name.size(), longest));
  std::ranges::replace_if(
      name,
      [](unsigned char letter) {
        return std::isalnum(letter) == 0 && letter != '.' && letter != '-';
      },
      '_');
  if (name.empty() || name[0] == '.') name.insert(name.begin(), '_');
  fs::path file = folder / (name + ".npy");
  for (int number = 2; std::ranges::count(taken, file) > 0; ++number)
    file = folder / fmt::format("{}-{}.npy", name, number);
  return file;
}

NamedTensors run_in_batches(Network& network, const NamedTensors& inputs, std::int64_t batch,
                            const ProgressCallback& on_progress) {
  const auto count_of = [](const auto& input) {
    return input.second.shape().empty() ? 0 : input.second.shape()[0];
  };
  const std::int64_t count = count_of(*inputs.begin());
  const auto has_that_count = [&](const auto& input) { return count_of(input) == count; };
  const auto have_batch = [](const std::vector<PortInfo>& ports) {
    return std::ranges::all_of(ports, &PortInfo::has_batch);
  };
  if (!have_batch(network.inputs()) || !have_batch(network.outputs())) return network.run(inputs);
  // The network itself says what is wrong with counts that differ.
  if (count <= batch || !std::ranges::all_of(inputs, has_that_count)) return network.run(inputs);

  NamedTensors outputs;
  for (std::int64_t first = 0; first < count; first += batch) {
    const std::int64_t rows = std::min(batch, count - first);
    NamedTensors part;
    for (const auto& [name, all] : inputs) part[name] = all.rows(first, rows);
    for (const auto& [name, values] : network.run(part)) {
      Shape shape = values.shape();
      shape[0] = count;
      Tensor& all = outputs.try_emplace(name, shape, values.dtype()).first->second;
      std::memcpy(all.rows(first, rows).data(), values.data(), values.bytes());
    }
    on_progress(first + rows, count);
  }
  return outputs;
}

}  // namespace

void run_run(const Arguments& arguments) {
  NamedTensors inputs;
  std::vector<std::string> sources;
  for (const auto& [name, file] : input_files(arguments.inputs)) {
    inputs[name] = load_npy(file);
    sources.push_back(file);
  }
  Model model = load_trained_model(arguments);
  model.fit_inputs(inputs);
  ProgressBar bar;
  Network network =
      make_network(arguments, model, Device(arguments.device, arguments.cpu), bar, Tuning::off);
  load_trained_weights(arguments, network);
  name_lone_input(inputs, network.inputs());

  const std::vector<PortInfo> ports = network.outputs();
  std::vector<fs::path> files;
  for (const PortInfo& port : ports) {
    check_output(files.emplace_back(file_for(port.name, output_folder(arguments), files)), ".npy",
                 sources);
  }
  const NamedTensors outputs =
      run_in_batches(network, inputs, batch_to_infer(arguments, model), bar.counter("running"));
  for (std::size_t i = 0; i < ports.size(); ++i) save_npy(files[i], outputs.at(ports[i].name));
  bar.clear();
  report_files(arguments, files, network.device());
}

}  // namespace convolt::cli
