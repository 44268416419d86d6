#include "runtime/program.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace convolt {
namespace {

unsigned set_of(const std::vector<Segment>& segments) {
  unsigned set = 0;
  for (const Segment segment : segments) set |= 1U << static_cast<unsigned>(segment);
  return set;
}

}  // namespace

Program::Program(Compiled compiled, Executor& executor, const Bindings& bindings, Arena& arena)
    : compiled_(std::move(compiled)),
      executor_(executor),
      storage_(storage_of(graph())),
      addresses_(graph().values.size()) {
  if (arena.bytes < compiled_.plan.bytes) {
    arena = {executor.backend().allocate(compiled_.plan.bytes), compiled_.plan.bytes};
  }
  arena_ = arena.memory;
  for (int i = 0; i < std::ssize(graph().nodes); ++i) {
    LinkedNode& linked = linked_.emplace_back();
    if (compiled_.kernels[i] == nullptr) continue;
    const Node& node = graph().nodes[i];
    for (const ValueId value : node.inputs) linked.inputs.push_back(address(value, bindings));
    for (const ValueId value : node.outputs) linked.outputs.push_back(address(value, bindings));
    linked.scratch = arena_.get() + compiled_.plan.scratch[i];
    linked.label = node.layer.empty() ? fused_name(node) : node.layer + ": " + fused_name(node);
    linked.constants = own(compiled_.kernels[i]->kernel.constant_bytes);
  }
}

void* Program::own(std::size_t bytes) {
  own_bytes_ += bytes;
  return bytes == 0 ? nullptr : own_.emplace_back(executor_.zeros(bytes)).get();
}

void* Program::address(ValueId value, const Bindings& bindings) {
  if (value == no_value) return nullptr;
  const auto [owner, skip] = storage_[value];
  void*& known = addresses_[owner];
  if (known == nullptr) {
    const std::size_t offset = compiled_.plan.values[owner];
    const auto bound = bindings.find(graph().values[owner].binding);
    known = offset != MemoryPlan::elsewhere ? arena_.get() + offset
            : bound != bindings.end()       ? bound->second
                                            : own(graph().type(owner).bytes());
    if (graph().values[owner].is_bound()) bound_.emplace(graph().values[owner].binding, owner);
  }
  return static_cast<std::byte*>(known) + skip;
}

ValueId Program::find(std::string_view binding) const {
  const auto found = bound_.find(binding);
  return found == bound_.end() || addresses_[found->second] == nullptr ? no_value : found->second;
}

void Program::rebind(std::string_view binding, void* memory) {
  const ValueId value = find(binding);
  if (value == no_value || addresses_[value] == memory) return;
  addresses_[value] = memory;
  const auto relink = [&](const std::vector<ValueId>& operands, std::vector<void*>& addresses) {
    for (std::size_t slot = 0; slot < addresses.size(); ++slot) {
      if (operands[slot] == no_value || storage_[operands[slot]].owner != value) continue;
      addresses[slot] = static_cast<std::byte*>(memory) + storage_[operands[slot]].offset;
    }
  };
  for (std::size_t i = 0; i < linked_.size(); ++i) {
    relink(graph().nodes[i].inputs, linked_[i].inputs);
    relink(graph().nodes[i].outputs, linked_[i].outputs);
  }
}

void Program::write(std::string_view binding, const Tensor& source) {
  if (!has(binding) || source.bytes() != type(binding).bytes()) {
    fail(ErrorCode::internal, "'{}' is {}, and can't take {} bytes", binding,
         to_string(type(binding)), source.bytes());
  }
  executor_.upload(addresses_[find(binding)], source);
}

Tensor Program::read(std::string_view binding) {
  if (!has(binding)) fail(ErrorCode::internal, "the program has no '{}'", binding);
  return executor_.download(addresses_[find(binding)], type(binding));
}

Launch Program::launch_of(int node) {
  const LinkedNode& linked = linked_[node];
  return {linked.inputs, linked.outputs, linked.scratch, linked.constants,
          &executor_.stream(graph().nodes[node].stream)};
}

void Program::enqueue(Segment segment, const std::vector<bool>& chosen) {
  std::array<bool, max_streams> used{};
  for (int i = 0; i < std::ssize(graph().nodes); ++i) {
    const Node& node = graph().nodes[i];
    if (node.segment != segment || compiled_.kernels[i] == nullptr) continue;
    if (!chosen.empty() && !chosen[i]) continue;
    const Launch launch = launch_of(i);
    for (const int stream : compiled_.ordering.waits(i)) {
      launch.stream->wait_for(executor_.stream(stream));
    }
    const Kernel& kernel = compiled_.kernels[i]->kernel;
    launch.stream->labelled(linked_[i].label, [&] { kernel.enqueue(launch); });
    used[node.stream] = true;
  }
  for (int stream = 1; stream < max_streams; ++stream) {
    if (used[stream]) executor_.stream().wait_for(executor_.stream(stream));
  }
}

const Work& Program::recorded(const std::vector<Segment>& segments, int repeats) {
  Work& recording = recordings_[{set_of(segments), repeats}];
  if (!recording) {
    recording = executor_.stream().record([this, segments, repeats] {
      for (int i = 0; i < repeats; ++i) {
        for (const Segment segment : segments) enqueue(segment);
      }
    });
  }
  return recording;
}

/// Records the longest run of nodes that use none of those bindings. Inputs and outputs are used in
/// segments with a single stream, so no cut parts a stream from the one that it waits for.
Program::Split Program::split(const std::vector<Segment>& segments, const Bindings& elsewhere) {
  const std::vector<Node>& nodes = graph().nodes;
  const auto is_elsewhere = [&](ValueId value) {
    return value != no_value && elsewhere.contains(graph().values[storage_[value].owner].binding);
  };
  std::size_t begin = 0;
  std::size_t end = 0;
  for (std::size_t i = 0, start = 0; i < nodes.size(); ++i) {
    if (std::ranges::count(segments, nodes[i].segment) == 0 ||
        (compiled_.kernels[i] != nullptr &&
         (std::ranges::any_of(nodes[i].inputs, is_elsewhere) ||
          std::ranges::any_of(nodes[i].outputs, is_elsewhere)))) {
      start = i + 1;
    } else if (i + 1 - start > end - begin) {
      begin = start;
      end = i + 1;
    }
  }
  const auto between = [&](std::size_t first, std::size_t last) {
    std::vector<bool> chosen(nodes.size());
    for (std::size_t i = first; i < last; ++i) chosen[i] = true;
    return chosen;
  };
  Work middle = executor_.stream().record([this, segments, chosen = between(begin, end)] {
    for (const Segment segment : segments) enqueue(segment, chosen);
  });
  return {between(0, begin), std::move(middle), between(end, nodes.size())};
}

void Program::run_with(const std::vector<Segment>& segments, const Bindings& elsewhere) {
  if (elsewhere.empty()) return run(segments);
  std::string key = std::to_string(set_of(segments));
  for (const auto& [binding, memory] : elsewhere) key += ' ' + binding;
  Split& parts = splits_[key];
  if (!parts.recorded) parts = split(segments, elsewhere);

  Bindings own;
  for (const auto& [binding, address] : elsewhere) own[binding] = memory(binding);
  const auto move_to = [this](const Bindings* places) {
    for (const auto& [binding, address] : *places) rebind(binding, address);
  };
  const std::unique_ptr<const Bindings, decltype(move_to)> back_in_the_end(&own, move_to);
  move_to(&elsewhere);
  for (const Segment segment : segments) enqueue(segment, parts.before);
  parts.recorded();
  for (const Segment segment : segments) enqueue(segment, parts.after);
}

void Program::set_up(uint64_t weights_version) {
  if (weights_version_ == weights_version) return;
  enqueue(Segment::setup);
  for (int i = 0; i < std::ssize(graph().nodes); ++i) {
    const auto& chosen = compiled_.kernels[i];
    if (chosen != nullptr && chosen->kernel.setup) chosen->kernel.setup(launch_of(i));
  }
  weights_version_ = weights_version;
}

double Program::time_node(int node) {
  const Launch launch = launch_of(node);
  return time_work(*launch.stream, [&] { compiled_.kernels[node]->kernel.enqueue(launch); });
}

}  // namespace convolt
