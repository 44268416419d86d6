#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include "backends/cpu/team.hpp"
#include "runtime/kernel.hpp"

namespace convolt::cpu {

/// One argument of a primitive, and the operand that stands behind it.
struct Argument {
  enum class Role {
    input,
    constant,  ///< An input that `Kernel::setup` may bring into the primitive's layout.
    output,
  };

  int name;  ///< DNNL_ARG_*
  Role role;
  int slot;
  dnnl::memory::desc layout;  ///< The operand's. It is reordered if the primitive wants another.
};

/// Makes a primitive's description. It has to pass on the attributes that it is given.
using Describe =
    std::function<dnnl::primitive_desc(const dnnl::engine&, const dnnl::primitive_attr&)>;

/// A kernel that runs one primitive on `team`, and then the problem's epilogue if it has one:
/// oneDNN's own activations turn NaN into numbers. Empty-handed if oneDNN has no such primitive.
std::optional<Kernel> onednn_kernel(const Problem& problem, Team team, const Describe& describe,
                                    const std::vector<Argument>& arguments);

}  // namespace convolt::cpu
