#pragma once

#include "runtime/program.hpp"

namespace convolt {

/// What inference derives from weights that no longer change, kept once for any number of programs:
/// the results of the setup segment, and the kernels' own constants. One thread at a time may use
/// it, and it must outlive its programs.
class SharedConstants {
 public:
  /// A program that is set up, and reads the constants of earlier ones where they are the same.
  std::unique_ptr<Program> make_program(Graph graph, Executor& executor,
                                        const CompileOptions& options, Bindings bindings,
                                        Arena& arena);

  std::size_t bytes() const;

 private:
  struct Block {
    Buffer memory;
    std::size_t bytes = 0;
  };
  using Blocks = std::map<std::string, Block>;

  Blocks bind_setup(Graph& graph, Backend& backend) const;
  ChosenKernel sharing(const std::shared_ptr<const ChosenKernel>& chosen, const std::string& layer,
                       Executor& executor);
  std::shared_ptr<const Block> intern(const std::string& layer, Block block);

  Blocks derived_;                                                 ///< By binding.
  std::multimap<std::string, std::weak_ptr<const Block>> packed_;  ///< By layer.
};

}  // namespace convolt
