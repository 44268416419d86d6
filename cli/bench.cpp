#include <fmt/core.h>

#include "commands.hpp"
#include "json.hpp"
#include "setup.hpp"
#include "text.hpp"

namespace convolt::cli {
namespace {

void print_profile(const std::vector<KernelSummary>& kernels) {
  double total = 0;
  for (const KernelSummary& kernel : kernels) total += kernel.ms;
  Table table("<<<>>>>>", {"layer", "kernel", "by", "ms", "share", "FLOP/s", "bytes/s", "floor"});
  for (const KernelSummary& kernel : kernels) {
    const auto rate = [&](std::int64_t amount) {
      const bool known = amount > 0 && kernel.ms > 0;
      return known ? with_prefix(static_cast<double>(amount) * 1e3 / kernel.ms) : "";
    };
    table.add({kernel.layer, kernel.operation, kernel.implementation,
               fmt::format("{:.4f}", kernel.ms), fmt::format("{:.1f}%", 100 * kernel.ms / total),
               rate(kernel.flops), rate(kernel.bytes),
               fmt::format("{:.0f}%", 100 * kernel.floor_ms / kernel.ms)});
  }
  table.add({"total", "", "", fmt::format("{:.4f}", total)});
  table.print();
  fmt::print("\n");
}

}  // namespace

void run_bench(const Arguments& arguments) {
  ProgressBar bar;
  Network network =
      make_network(arguments, load_model(arguments), Device(arguments.device, arguments.cpu), bar);
  const Workload workload{network.model().recipe().batch,
                          !arguments.infer && !has_several_ports(network)};
  const BenchmarkResult result =
      benchmark(network, workload, {.seconds = arguments.seconds, .profile = arguments.profile});
  if (arguments.json) return json::print(result, workload, network.device(), arguments.profile);

  if (arguments.profile) print_profile(result.kernels);
  const double per_second = static_cast<double>(workload.batch) * 1e3 / result.step_ms;
  fmt::print("{} at batch {} on {}: {:.3f} ms, {} examples/s, {}, {} at the peak\n",
             workload.training ? "a training step" : "a prediction", workload.batch,
             network.device().name(), result.step_ms, with_prefix(per_second),
             counted(std::ssize(result.kernels), "kernel", "kernels"), as_bytes(result.peak_bytes));
  if (result.skipped_steps > 0) {
    fmt::print("{} skipped the update for an overflow, so the time may be too low\n",
               counted(result.skipped_steps, "timed step", "timed steps"));
  }
}

}  // namespace convolt::cli
