#include "backends/cpu/cpu_backend.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <fstream>

#include "backends/cpu/onednn/kernels.hpp"
#include "backends/cpu/product/kernels.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "backends/cpu/widened.hpp"
#include "core/pages.hpp"
#include "ir/formula.hpp"
#include "ops/nn/conv_pool.hpp"
#include "ops/nn/linear.hpp"
#include "ops/tensor/rearrange.hpp"
#include "runtime/compose.hpp"
#include "runtime/host_backend.hpp"

namespace convolt::cpu {
namespace {

/// Their candidates come from `product_candidates`.
constexpr const OpDef* products[] = {
    &conv_op,   &conv_pool_op,        &conv_data_grad_op,    &conv_weight_grad_op,
    &linear_op, &linear_data_grad_op, &linear_weight_grad_op};

bool lies_as(const TensorType& type, Layouts layouts) {
  switch (layouts) {
    case Layouts::channels_last: return type.lies_as(Layout::channels_last);
    case Layouts::either: return !type.is_strided();
    case Layouts::pitched: return type.lies_as(Layout::channels_last) || type.row_pitch() > 0;
    case Layouts::any: break;
  }
  return true;
}

bool has_native_operands(const Problem& problem, Layouts layouts) {
  const auto native = [&](const TensorType& type) {
    return !type.present() ||
           ((type.dtype == DType::f32 || !is_floating(type.dtype)) && lies_as(type, layouts));
  };
  if (problem.is(copy_op)) return is_floating(problem.input().dtype);  // It only moves bits.
  if (problem.is(convert_op) && problem.input().dtype != problem.output().dtype) return false;
  return std::ranges::all_of(problem.inputs, native) &&
         std::ranges::all_of(problem.outputs, native);
}

bool has_formula_kernel(const Problem& problem) {
  return has_native_operands(problem, Layouts::pitched) && problem.formula();
}

const KernelDef* own_kernel(const Problem& problem) {
  const KernelDef* def = KernelDefs::find(problem.op->name);
  return def != nullptr && has_native_operands(problem, def->layouts) ? def : nullptr;
}

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

std::string describe(Team team, bool winograd) {
  return fmt::format("{}, {} thread{}, {}, oneDNN {}{}", processor_name(), team.size(),
                     team.size() == 1 ? "" : "s", vector_target(), onednn_version(),
                     winograd ? "" : ", no Winograd");
}

/// A step sweeps far more memory than the TLB covers with small pages.
void ask_for_huge_pages(std::byte* memory, std::size_t bytes) {
  advise_pages(memory, bytes, MADV_HUGEPAGE, 2 << 20);
}

class CpuBackend final : public HostBackend {
 public:
  CpuBackend(Team team, bool winograd)
      : HostBackend("cpu", describe(team, winograd)), team_(team), winograd_(winograd) {}

  std::vector<Rewrite> rewrites() const override {
    return {Rewrite::activation,    Rewrite::fold_batch_norm, Rewrite::norm_residual,
            Rewrite::conv_residual, Rewrite::gradient_sum,    Rewrite::conv_pool,
            Rewrite::regions,       Rewrite::narrowing,       Rewrite::attention};
  }

  bool fits_frames() const override { return false; }

  bool takes_strides(const Problem& problem) const override {
    return has_formula_kernel(problem) || own_kernel(problem) != nullptr;
  }

  Buffer allocate(std::size_t bytes) override {
    Buffer buffer = HostBackend::allocate(bytes);
    ask_for_huge_pages(buffer.get(), bytes);
    return buffer;
  }

  Candidates candidates(const Problem& problem, const KernelOptions& options,
                        Stream& stream) override {
    Candidates found = float32_candidates(problem, options);
    if (found.empty()) found = widened_candidates(problem, options);
    return found.empty() ? HostBackend::candidates(problem, options, stream) : found;
  }

 private:
  Candidates float32_candidates(const Problem& problem, const KernelOptions& options) const {
    if (std::ranges::count(products, problem.op) > 0 &&
        has_native_operands(problem, Layouts::channels_last)) {
      return product_candidates(problem, options, team_, winograd_);
    }
    if (has_formula_kernel(problem)) return only("formula", formula_kernel(problem, team_));
    const KernelDef* def = own_kernel(problem);
    return def == nullptr ? Candidates{} : only("vector", def->make(problem, team_));
  }

  Candidates widened_candidates(const Problem& problem, const KernelOptions& options) const {
    const auto wide = std::make_shared<Problem>(widened(problem));
    return wrapped(float32_candidates(*wide, options), " in float32",
                   [problem, wide, team = team_](const Kernel& kernel) {
                     return between_conversions(problem, kernel, team);
                   });
  }

  Team team_;
  bool winograd_;
};

}  // namespace
}  // namespace convolt::cpu

std::shared_ptr<convolt::Backend> convolt::make_cpu_backend(const CpuOptions& options,
                                                            int64_t grain) {
  if (cpu::vector_target().empty()) {
    return std::make_shared<HostBackend>("cpu", "slow reference loops: this processor lacks SSE4");
  }
  const cpu::Team team(options.threads > 0 ? options.threads : cpu::Team::usual_size(), grain);
  return std::make_shared<cpu::CpuBackend>(team, options.winograd);
}
