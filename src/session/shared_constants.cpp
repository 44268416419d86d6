#include "session/shared_constants.hpp"

#include <fmt/core.h>

#include <cstring>

namespace convolt {

void SharedConstants::take_over_setup(Graph& graph) const {
  std::erase_if(graph.nodes, [&](const Node& node) {
    bool is_known = node.segment == Segment::setup;
    for (int slot = 0; node.segment == Segment::setup && slot < std::ssize(node.outputs); ++slot) {
      std::string& binding = graph.values[node.outputs[slot]].binding;
      // Whether channels are padded depends on the batch size.
      binding = fmt::format("{}:{}:{}:{}:{}", node.layer, node.op->name, slot,
                            graph.values[node.input()].binding,
                            to_string(graph.type(node.outputs[slot])));
      is_known = is_known && derived_.contains(binding);
    }
    return is_known;
  });
}

std::unique_ptr<Program> SharedConstants::link(Compiled compiled, Executor& executor,
                                               Bindings bindings, Arena& arena) {
  Blocks fresh;
  for (const Node& node : compiled.graph.nodes) {
    if (node.segment != Segment::setup) continue;
    for (const ValueId output : node.outputs) {
      const auto& [type, binding] = compiled.graph.values[output];
      fresh[binding] = {executor.backend().allocate(type.bytes()), type.bytes()};
    }
  }
  for (const Blocks* blocks : {&derived_, &fresh}) {
    for (const auto& [binding, block] : *blocks) bindings[binding] = block.memory.get();
  }

  for (std::size_t i = 0; i < compiled.kernels.size(); ++i) {
    auto& chosen = compiled.kernels[i];
    if (chosen == nullptr || !chosen->kernel.setup || !executor.backend().shares_host_memory()) {
      continue;
    }
    chosen =
        std::make_shared<ChosenKernel>(sharing(chosen, compiled.graph.nodes[i].layer, executor));
  }

  auto program = std::make_unique<Program>(std::move(compiled), executor, bindings, arena);
  program->set_up(0);
  executor.stream().synchronize();  // Other streams will read the results.
  derived_.merge(fresh);
  return program;
}

/// The same kernel, with constants that it brings along.
ChosenKernel SharedConstants::sharing(const std::shared_ptr<const ChosenKernel>& chosen,
                                      const std::string& layer, Executor& executor) {
  const auto constants = std::make_shared<std::shared_ptr<const Block>>();
  const auto enqueue = [chosen, constants](Launch launch) {
    launch.constants = (*constants)->memory.get();
    chosen->kernel.enqueue(launch);
  };
  const auto setup = [this, chosen, constants, layer, &executor](Launch launch) {
    const std::size_t bytes = chosen->kernel.constant_bytes;
    Block block{executor.zeros(bytes), bytes};
    launch.constants = block.memory.get();
    chosen->kernel.setup(launch);
    *constants = intern(layer, std::move(block));
  };
  return {chosen->name, {enqueue, chosen->kernel.scratch_bytes, setup}};
}

/// How a kernel packs its weights may depend on anything in its problem, so only the bytes can tell
/// whether two agree.
std::shared_ptr<const SharedConstants::Block> SharedConstants::intern(const std::string& layer,
                                                                      Block block) {
  for (auto [entry, end] = packed_.equal_range(layer); entry != end;) {
    std::shared_ptr<const Block> known = entry->second.lock();
    if (known != nullptr && known->bytes == block.bytes &&
        std::memcmp(known->memory.get(), block.memory.get(), block.bytes) == 0) {
      return known;
    }
    entry = known == nullptr ? packed_.erase(entry) : std::next(entry);
  }
  auto kept = std::make_shared<const Block>(std::move(block));
  packed_.emplace(layer, kept);
  return kept;
}

std::size_t SharedConstants::bytes() const {
  std::size_t sum = 0;
  for (const auto& [binding, block] : derived_) sum += block.bytes;
  for (const auto& [layer, entry] : packed_) {
    if (const auto block = entry.lock()) sum += block->bytes;
  }
  return sum;
}

}  // namespace convolt
