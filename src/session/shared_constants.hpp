#pragma once

#include "runtime/program.hpp"

namespace convolt {

/// What inference derives from weights that no longer change, kept once for any number of programs:
/// the results of the setup segment, and the kernels' own constants. One thread at a time may use
/// it, and it must outlive its programs.
class SharedConstants {
 public:
  /// Names what the graph's setup segment makes, and drops the nodes whose results are there
  /// already.
  void take_over_setup(Graph& graph) const;

  /// A program of such a graph that is set up, and reads the constants of earlier ones where they
  /// are the same.
  std::unique_ptr<Program> link(Compiled compiled, Executor& executor, Bindings bindings,
                                Arena& arena);

  std::size_t bytes() const;

 private:
  struct Block {
    Buffer memory;
    std::size_t bytes = 0;
  };
  using Blocks = std::map<std::string, Block>;

  ChosenKernel sharing(const std::shared_ptr<const ChosenKernel>& chosen, const std::string& layer,
                       Executor& executor);
  std::shared_ptr<const Block> intern(const std::string& layer, Block block);

  Blocks derived_;                                                 ///< By binding.
  std::multimap<std::string, std::weak_ptr<const Block>> packed_;  ///< By layer.
};

}  // namespace convolt
