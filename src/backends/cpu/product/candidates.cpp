#include <fmt/core.h>

#include <algorithm>

#include "backends/cpu/onednn/kernels.hpp"
#include "backends/cpu/product/kernels.hpp"
#include "backends/cpu/scratch.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "ops/nn/conv_pool.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/pool.hpp"

namespace convolt::cpu {
namespace {

using Pass = Product::Pass;
using Candidates = std::vector<Candidate>;

bool is_linear(const Problem& problem) { return !problem.attrs.has<ConvSettings>(); }

Convolution linear_as_convolution(const Problem& problem, Pass pass) {
  const MatrixProduct p = MatrixProduct::of(problem);
  const int64_t batch = pass == Pass::weight_grad ? p.k : p.m;
  const int64_t in = pass == Pass::forward ? p.k : p.n;
  const int64_t out = pass == Pass::forward ? p.n : pass == Pass::data_grad ? p.k : p.m;
  return {{DType::f32, {batch, in}}, {DType::f32, {out, in}}, {DType::f32, {batch, out}}};
}

bool is_3x3(const Product& product, int64_t stride) {
  const auto fits = [&](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == stride && axis.dilation == 1;
  };
  const Window& window = product.conv.window;
  return window.rank == 2 && fits(window.height) && fits(window.width);
}

bool suits_winograd(const Product& product) {
  return is_3x3(product, 1) && std::min(product.channels(), product.filters()) >= 16;
}

bool suits_narrow(const Product& product) {
  const Window& window = product.conv.window;
  return window.rank == 2 && window.height.dilation == 1 && window.width.dilation == 1 &&
         window.volume() > 1 && product.channels() < 16 && product.pass != Pass::data_grad;
}

bool suits_bands(const Product& product) {
  const Window& window = product.conv.window;
  return window.rank <= 2 && window.height.dilation == 1 && window.width.dilation == 1 &&
         window.width.stride <= 2;
}

/// Whether most taps fall into the padding, of a map whose lines are long enough for a product.
bool suits_taps(const Product& product) {
  const Window& window = product.conv.window;
  if (product.pass != Pass::forward || product.pools() || window.rank > 2) return false;
  double share = 1;
  for (const WindowAxis& axis : window.axes()) {
    int64_t reached = 0;
    for (int64_t tap = 0; tap < axis.kernel; ++tap) reached += outputs_reached(axis, tap).size();
    share *= static_cast<double>(reached) / static_cast<double>(axis.kernel * axis.out);
  }
  return share < 0.6 && window.width.out >= 6 && product.channels() >= 16;
}

/// A guess at the time, in multiplications, for Winograd's tiles or with a `tile` of 0 for none.
double cost_of(const Product& product, int tile) {
  const Window& window = product.conv.window;
  const auto channels = static_cast<double>(product.channels());
  const auto filters = static_cast<double>(product.filters());
  const double taps = tile == 0 ? 9 : (tile + 2) * (tile + 2);
  const auto along = [&](const WindowAxis& axis) {
    return ceil_div(product.pass == Pass::data_grad ? axis.in : axis.out, std::max(tile, 1));
  };
  const auto rows =
      static_cast<double>(product.batch() * along(window.height) * along(window.width));
  const double per_weight = product.constant_weights ? 16 : 64;
  const double per_value = tile == 0 ? 2 : 12;
  return taps *
         (channels * filters * (rows + per_weight) + rows * per_value * (channels + filters));
}

/// The tiles worth trying, best first. The tuner runs a kernel over and over, so it finds large
/// transformed filters in the cache, as a network doesn't: the guess has to rule those out.
std::vector<int> likely_tiles(const Product& product, bool all) {
  std::vector<int> tiles{0, 2, 3, 4};
  if (product.pools()) std::erase(tiles, 3);
  std::ranges::stable_sort(tiles, {}, [&](int tile) { return cost_of(product, tile); });
  const double limit = cost_of(product, tiles.front()) * (product.constant_weights ? 1.1 : 1.5);
  std::erase_if(tiles, [&](int tile) { return !all && cost_of(product, tile) > limit; });
  return tiles;
}

Candidates own_candidates(const Product& product, bool winograd, bool all) {
  Candidates found;
  const auto offer = [&](const char* name, Kernel (*make)(const Product&)) {
    found.push_back({name, [=] { return make(product); }});
  };
  if (product.pools() && !product.pools_quads()) return found;
  if (const int64_t groups = product.conv.groups; groups > 1) {
    if (groups != product.channels() || groups != product.filters() || product.pools())
      return found;
    if (is_3x3(product, 1) || (is_3x3(product, 2) && product.pass != Pass::data_grad)) {
      offer("depthwise 3x3", depthwise_3x3);
    }
    // A small window doesn't pay for the copying of bands.
    if (suits_bands(product) && (product.conv.window.volume() > 9 || all))
      offer("depthwise bands", depthwise_bands);
    if (found.empty() || all) offer("depthwise", depthwise_conv);
    return found;
  }
  if (is_linear(product.problem) && product.batch() <= 4) offer("thin", thin_linear);
  if (suits_taps(product)) offer("taps", tap_conv);
  if (suits_narrow(product)) offer("narrow", narrow_conv);
  for (const int tile :
       winograd&& suits_winograd(product) ? likely_tiles(product, all) : std::vector{0}) {
    found.push_back({tile == 0 ? "gemm" : fmt::format("winograd {}", tile), [=] {
                       return tile == 0 ? gemm_conv(product) : winograd_conv(product, tile);
                     }});
  }
  return found;
}

/// A `conv_pool` from a kernel for its convolution alone, whose result goes to scratch memory.
Kernel then_pool(const Problem& problem, const Kernel& conv, Team team) {
  const ConvPool parts = ConvPool::of(problem);
  const Kernel pool = max_pool(parts.pool, team);
  const Kernel finish = epilogue(problem, team);
  ScratchPlan plan;
  plan.add<std::byte>(static_cast<int64_t>(conv.scratch_bytes));
  const Slot<float> slot = plan.add(parts.product.output().size());
  Kernel kernel = conv;
  kernel.scratch_bytes = plan.bytes();
  kernel.enqueue = [=](const Launch& launch) {
    void* const whole[] = {slot.in(launch.scratch)};
    conv.enqueue({launch.inputs.first(2), whole, launch.scratch, launch.constants, launch.stream});
    pool.enqueue({whole, launch.outputs});
    finish.enqueue(launch);
  };
  return kernel;
}

}  // namespace

Product::Product(const Problem& of, const KernelOptions& options, Team all)
    : problem(of), constant_weights(options.constant_weights), team(all) {
  if (of.is(conv_data_grad_op) || of.is(linear_data_grad_op)) pass = Pass::data_grad;
  if (of.is(conv_weight_grad_op) || of.is(linear_weight_grad_op)) pass = Pass::weight_grad;
  conv = is_linear(of) ? linear_as_convolution(of, pass) : Convolution::of(of);
  constant_weights = constant_weights && pass == Pass::forward;
  team = all.for_elements(of.flops() / 32 + conv.x.size() + conv.weight.size() + conv.y.size());
}

bool Product::pools() const { return problem.is(conv_pool_op); }

bool Product::pools_quads() const {
  const Problem pool = ConvPool::of(problem).pool;
  const Window window = pool.attrs.get<PoolSettings>().window;
  const auto halves = [](const WindowAxis& axis) {
    return axis.kernel == 2 && axis.stride == 2 && axis.dilation == 1 && axis.before == 0 &&
           axis.out == axis.in / 2;
  };
  return window.rank == 2 && halves(window.height) && halves(window.width) &&
         !pool.attrs.get<PoolSettings>().ignore_nan;
}

Candidates product_candidates(const Problem& problem, const KernelOptions& options, Team team,
                              bool winograd) {
  const Product product(problem, options, team);
  const bool all = options.tuning == Tuning::full;
  Candidates found = own_candidates(product, winograd, all);
  // oneDNN's kernels are at their best in the tuner, where the operands stay in the cache. In a
  // network ours are ahead, since they fetch in advance, so a quick search keeps to those.
  if (!found.empty() && !all) return found;
  if (!product.pools()) {
    const auto vendor = is_linear(problem) ? onednn_linear : onednn_conv;
    std::ranges::move(vendor(problem, options, product.team), std::back_inserter(found));
  } else {
    const auto alone = std::make_shared<Problem>(ConvPool::of(problem).product);
    for (const Candidate& conv : product_candidates(*alone, options, team, winograd)) {
      found.push_back({conv.name + ", pool", [&problem, alone, conv, team] {
                         const std::optional<Kernel> kernel = conv.build();
                         return kernel ? then_pool(problem, *kernel, team) : kernel;
                       }});
    }
  }
  return found;
}

}  // namespace convolt::cpu
