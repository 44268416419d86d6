#include "backends/cpu/cpu_backend.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <fstream>

#include "backends/cpu/onednn/kernels.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "runtime/host_backend.hpp"

namespace convolt::cpu {
namespace {

using Candidates = std::vector<Candidate>;
using Provider = Candidates (*)(const Problem&, const KernelOptions&, Team);

template <Kernel (*Make)(const Problem&, Team)>
Candidates single(const Problem& problem, const KernelOptions&, Team team) {
  return only("vector", Make(problem, team));
}

struct Entry {
  std::string_view op;
  Provider provider;
  bool any_layout = false;
};

/// An operator's candidates come in the order of its entries.
constexpr Entry entries[] = {
    {"conv", onednn_conv},
    {"conv_data_grad", onednn_conv},
    {"conv_weight_grad", onednn_conv},
    {"linear", onednn_linear},
    {"linear_data_grad", onednn_linear},
    {"linear_weight_grad", onednn_linear},
    {"activation", single<activation>},
    {"activation_grad", single<activation_grad>},
    {"add", single<add>},
    {"channel_sum", single<channel_sum>},
    {"batch_norm", single<batch_norm>},
    {"batch_norm_inference", single<batch_norm_inference>},
    {"batch_norm_grad", single<batch_norm_grad>},
    {"fold_batch_norm", single<fold_batch_norm>},
    {"max_pool", single<max_pool>},
    {"max_pool_grad", single<max_pool_grad>},
    {"avg_pool", single<avg_pool>},
    {"avg_pool_grad", single<avg_pool_grad>},
    {"concat", single<concat>},
    {"slice", single<slice>},
    {"convert", single<change_layout>, true},
    {"load_batch", single<load_batch>, true},
    {"dropout", single<dropout>},
    {"softmax", single<softmax>},
    {"softmax_grad", single<softmax_grad>},
    {"cross_entropy", single<cross_entropy>},
    {"sgd", single<sgd>},
    {"find_overflow", single<find_overflow>},
    {"commit_statistics", single<commit_statistics>},
    {"finish_step", single<end_step>},
};

bool suits(const Entry& entry, const Problem& problem) {
  const auto native = [&](const TensorType& type) {
    if (!type.present()) return true;
    return (type.dtype == DType::f32 || !is_floating(type.dtype)) &&
           (entry.any_layout || type.lies_as(Layout::channels_last));
  };
  return entry.op == problem.op->name && std::ranges::all_of(problem.inputs, native) &&
         std::ranges::all_of(problem.outputs, native);
}

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

std::string describe(Team team) {
  return fmt::format("{}, {} thread{}, {}, oneDNN {}", processor_name(), team.size(),
                     team.size() == 1 ? "" : "s", vector_target(), onednn_version());
}

/// A step sweeps far more memory than the TLB covers with small pages.
void ask_for_huge_pages(std::byte* memory, std::size_t bytes) {
  constexpr std::size_t huge_page = 2 << 20;
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(memory) % huge_page;
  if (bytes < skip + huge_page) return;
  madvise(memory + skip, (bytes - skip) / huge_page * huge_page, MADV_HUGEPAGE);
}

class CpuBackend final : public HostBackend {
 public:
  explicit CpuBackend(Team team) : HostBackend("cpu", describe(team)), team_(team) {}

  std::vector<Fusion> fusions() const override {
    return {Fusion::activation, Fusion::fold_batch_norm, Fusion::norm_residual,
            Fusion::conv_residual, Fusion::gradient_sum};
  }

  Buffer allocate(std::size_t bytes) override {
    Buffer buffer = HostBackend::allocate(bytes);
    ask_for_huge_pages(buffer.get(), bytes);
    return buffer;
  }

  Candidates candidates(const Problem& problem, const KernelOptions& options,
                        Stream& stream) override {
    Candidates all;
    for (const Entry& entry : entries) {
      if (!suits(entry, problem)) continue;
      std::ranges::move(entry.provider(problem, options, team_), std::back_inserter(all));
    }
    return all.empty() ? HostBackend::candidates(problem, options, stream) : all;
  }

 private:
  Team team_;
};

}  // namespace
}  // namespace convolt::cpu

std::shared_ptr<convolt::Backend> convolt::make_cpu_backend(int threads) {
  if (cpu::vector_target().empty()) {
    return std::make_shared<HostBackend>("cpu", "slow reference loops: this processor lacks SSE4");
  }
  return std::make_shared<cpu::CpuBackend>(threads > 0 ? cpu::Team(threads) : cpu::Team::usual());
}
