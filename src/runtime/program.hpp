#pragma once

#include <map>

#include "passes/storage.hpp"
#include "runtime/compile.hpp"

namespace convolt {

/// Memory by binding. A program gives memory of its own to each binding that isn't here.
using Bindings = std::map<std::string, void*, std::less<>>;

/// Memory for temporaries. Programs that keep nothing in it between runs can share one.
struct Arena {
  Buffer memory;
  std::size_t bytes = 0;
};

/// A compiled graph with its memory, ready to be replayed. The executor and the bound memory must
/// outlive it.
class Program {
 public:
  /// Uses `arena` if that is large enough, and else replaces it by one that is.
  Program(Compiled compiled, Executor& executor, const Bindings& bindings, Arena& arena);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  /// Enqueues the segments `repeats` times over. The first call of a kind records it.
  void run(const std::vector<Segment>& segments, int repeats = 1) { recorded(segments, repeats)(); }

  /// Enqueues them once, with some bindings at other addresses, which are aligned as `Launch` says.
  /// The kernels that use those are enqueued one by one, around a recording of the rest.
  void run_with(const std::vector<Segment>& segments, const Bindings& elsewhere);

  /// Enqueues a segment's kernels one by one, without recording them. `chosen`, unless it is empty,
  /// says for each node whether it runs.
  void enqueue(Segment segment, const std::vector<bool>& chosen = {});

  /// Moves a binding to other memory. What has been recorded stays with the old.
  void rebind(std::string_view binding, void* memory);

  /// Records ahead of the first run.
  const Work& recorded(const std::vector<Segment>& segments, int repeats = 1);

  /// Runs the setup segment and the kernels' own setups, unless they last ran with this version of
  /// the weights.
  void set_up(uint64_t weights_version);

  /// Runs one node several times, and returns the seconds of one. The nodes before it must have run
  /// and finished.
  double time_node(int node);

  bool has(std::string_view binding) const { return find(binding) != no_value; }
  TensorType type(std::string_view binding) const { return graph().type(find(binding)); }

  /// `source` has the binding's type.
  void write(std::string_view binding, const Tensor& source);
  Tensor read(std::string_view binding);

  /// For copies that don't wait. The program must have this binding.
  void* memory(std::string_view binding) const { return addresses_.at(find(binding)); }

  const Graph& graph() const { return compiled_.graph; }
  const Compiled& compiled() const { return compiled_; }

  /// The arena that it needs, and the memory of its own.
  std::size_t bytes() const { return compiled_.plan.bytes + own_bytes_; }

 private:
  struct LinkedNode {
    std::vector<void*> inputs;
    std::vector<void*> outputs;
    void* scratch = nullptr;
    void* constants = nullptr;
    std::string label;
  };

  /// For `run_with`.
  struct Split {
    std::vector<bool> before;  ///< By node.
    Work recorded;
    std::vector<bool> after;
  };

  Split split(const std::vector<Segment>& segments, const Bindings& elsewhere);
  void* own(std::size_t bytes);
  void* address(ValueId value, const Bindings& bindings);
  ValueId find(std::string_view binding) const;
  Launch launch_of(int node);

  Compiled compiled_;
  Executor& executor_;
  Buffer arena_;
  std::vector<Buffer> own_;
  std::size_t own_bytes_ = 0;
  std::vector<Storage> storage_;
  std::vector<void*> addresses_;  ///< By value, for those that own their memory.
  std::map<std::string, ValueId, std::less<>> bound_;  ///< Those of them that have a binding.
  std::vector<LinkedNode> linked_;
  std::optional<uint64_t> weights_version_;
  std::map<std::pair<unsigned, int>, Work> recordings_;
  std::map<std::string, Split> splits_;
};

}  // namespace convolt
