#include "runtime/compose.hpp"

#include <algorithm>
#include <array>

#include "passes/memory_plan.hpp"

namespace convolt {
namespace {

using Addresses = std::array<void*, 8>;

std::span<void* const> locate(const std::vector<OperandPlace>& places, const Launch& launch,
                              const std::vector<std::size_t>& offsets, Addresses& addresses) {
  std::size_t count = 0;
  for (const auto [kind, index] : places) {
    addresses.at(count++) = kind == OperandPlace::Kind::input
                                ? const_cast<void*>(launch.input(index))
                            : kind == OperandPlace::Kind::output
                                ? launch.output(index)
                                : static_cast<std::byte*>(launch.scratch) + offsets[index];
  }
  return std::span(addresses).first(count);
}

}  // namespace

Kernel chained(std::vector<Stage> stages, const std::vector<std::size_t>& temporary_bytes) {
  // The stages' own scratch memory follows the temporaries.
  std::vector<std::size_t> offsets{0};
  for (const std::size_t bytes : temporary_bytes) {
    offsets.push_back(offsets.back() + round_up(bytes, memory_alignment));
  }
  std::size_t most = 0;
  for (const Stage& stage : stages) most = std::max(most, stage.kernel.scratch_bytes);
  return {[stages = std::move(stages), offsets](const Launch& launch) {
            for (const Stage& stage : stages) {
              Launch part = launch;
              Addresses inputs{};
              Addresses outputs{};
              if (!stage.outputs.empty()) {
                part.inputs = locate(stage.inputs, launch, offsets, inputs);
                part.outputs = locate(stage.outputs, launch, offsets, outputs);
              }
              part.scratch = static_cast<std::byte*>(launch.scratch) + offsets.back();
              stage.kernel.enqueue(part);
            }
          },
          offsets.back() + most};
}

Candidates joined(const std::vector<Candidates>& lists) {
  Candidates all;
  for (const Candidates& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Candidates wrapped(Candidates candidates, const std::string& suffix,
                   const std::function<Kernel(const Kernel&)>& wrap) {
  for (Candidate& candidate : candidates) {
    candidate.name += suffix;
    candidate.build = [build = candidate.build, wrap]() -> std::optional<Kernel> {
      const std::optional<Kernel> kernel = build();
      if (!kernel) return {};
      return wrap(*kernel);
    };
  }
  return candidates;
}

}  // namespace convolt
