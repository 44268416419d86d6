#include "passes/streams.hpp"

#include <algorithm>
#include <utility>

#include "ops/nn/activation.hpp"
#include "ops/tensor/collective.hpp"
#include "passes/storage.hpp"

namespace convolt {
namespace {

/// What a node on a side stream reads stays allocated until the segment ends, so these are limits
/// on extra memory too.
constexpr std::size_t node_bytes_limit = std::size_t{32} << 20;
constexpr std::size_t total_bytes_limit = std::size_t{96} << 20;

/// For each node, the earlier ones that it must follow: the last writers of what it touches, and
/// the readers of what it overwrites.
std::vector<std::vector<int>> dependencies(const Graph& graph) {
  const std::vector<Storage> storage = storage_of(graph);
  std::vector<int> writer(graph.values.size(), -1);
  std::vector<std::vector<int>> readers(graph.values.size());
  std::vector<std::vector<int>> result(graph.nodes.size());
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const Node& node = graph.nodes[i];
    if (node.op->is_view()) continue;
    for (const ValueId input : node.inputs) {
      if (input == no_value) continue;
      result[i].push_back(writer[storage[input].owner]);
      readers[storage[input].owner].push_back(i);
    }
    for (const ValueId output : node.outputs) {
      if (output == no_value) continue;
      result[i].push_back(std::exchange(writer[storage[output].owner], i));
      for (const int reader : std::exchange(readers[storage[output].owner], {}))
        result[i].push_back(reader);
    }
    std::erase_if(result[i], [i](int other) { return other < 0 || other == i; });
  }
  return result;
}

/// A side stream starts by waiting for all that stream 0 has been given, so stream 0 gets its turn
/// last.
void spread_updates(Graph& graph, int streams) {
  std::string_view layer;
  int stream = 0;
  for (Node& node : graph.nodes) {
    if (node.segment != Segment::update || node.layer.empty()) continue;
    if (std::exchange(layer, node.layer) != node.layer) stream = (stream + 1) % streams;
    node.stream = stream;
  }
}

/// A small kernel that also sums has few threads, and makes the backward pass wait for a bias's
/// gradient. That becomes a node of its own, which a side stream can take.
void detach_small_sums(Graph& graph) {
  constexpr std::size_t most_bytes = std::size_t{4} << 20;
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    const ValueId sums = node->output(1);
    if (node->op != &activation_grad_op || node->segment != Segment::backward || sums == no_value ||
        !graph.values[sums].is_bound() || graph.type(node->output()).is_strided() ||
        graph.type(node->output()).bytes() > most_bytes) {
      continue;
    }
    node = graph.nodes.insert(node + 1, detach_sums(*node));
  }
}

}  // namespace

void assign_streams(Graph& graph, int streams) {
  const int last_stream = std::min(streams, max_streams) - 1;
  spread_updates(graph, last_stream + 1);
  // Collectives have the last stream to themselves: they keep their order, and hold up nothing
  // else.
  const bool shares = std::ranges::any_of(graph.nodes, is_collective);
  const int side_streams = shares ? std::max(0, last_stream - 1) : last_stream;
  if (side_streams > 0) detach_small_sums(graph);
  std::size_t total_bytes = 0;
  int moved = 0;
  for (Node& node : graph.nodes) {
    if (is_collective(node)) {
      node.stream = last_stream;
      continue;
    }
    const bool leaf = std::all_of(node.outputs.begin(), node.outputs.end(), [&](ValueId value) {
      return value == no_value || graph.values[value].is_bound();
    });
    if (side_streams == 0 || node.segment != Segment::backward || !leaf) continue;
    std::size_t bytes = 0;
    for (const ValueId input : node.inputs) bytes += graph.type(input).bytes();
    if (bytes > node_bytes_limit || total_bytes + bytes > total_bytes_limit) continue;
    total_bytes += bytes;
    node.stream = 1 + moved++ % side_streams;
  }
}

Ordering::Ordering(const Graph& graph) : nodes_(graph.nodes.size()) {
  const std::vector<std::vector<int>> follows = dependencies(graph);
  std::array<Clock, max_streams> clocks{};
  std::array<bool, max_streams> started{};
  for (int i = 0; i < std::ssize(nodes_); ++i) {
    if (i == 0 || graph.nodes[i].segment != graph.nodes[i - 1].segment) {
      for (Clock& clock : clocks) clock.fill(i - 1);
      started = {true};
    }
    Place& place = nodes_[i];
    place.stream = graph.nodes[i].stream;
    Clock& clock = clocks[place.stream];
    const auto wait_for = [&](int stream) {
      place.waits.push_back(stream);
      for (int s = 0; s < max_streams; ++s) clock[s] = std::max(clock[s], clocks[stream][s]);
    };
    // A side stream branches off stream 0, which is also how it joins a recording.
    if (!std::exchange(started[place.stream], true)) wait_for(0);
    for (const int other : follows[i]) {
      if (other > clock[nodes_[other].stream]) wait_for(nodes_[other].stream);
    }
    place.finished = clock;
    clock[place.stream] = i;
  }
}

}  // namespace convolt
