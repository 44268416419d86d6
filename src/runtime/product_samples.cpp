#include "runtime/product_samples.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "core/parallel.hpp"
#include "core/sampling.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/conv_pool.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/pool.hpp"
#include "ops/tensor/batched_product.hpp"

namespace convolt {
namespace {

/// The patterns' lengths by input. As primes, they keep step with no axis, nor with each other.
constexpr std::array<int64_t, 4> periods{16381, 16369, 16363, 16361};

/// Samples are as many as this many terms allow, within these bounds.
constexpr int64_t affordable_terms = 1 << 22;
constexpr int64_t fewest_samples = 64;
constexpr int64_t most_samples = 512;

using Point = std::array<int64_t, 3>;  ///< Depth, height, width.

/// An element of a tensor.
struct Element {
  int64_t n = 0;
  int64_t channel = 0;
  int64_t position = 0;

  auto operator<=>(const Element&) const = default;
};

struct Sum {
  double value = 0;
  double squares = 0;  ///< Of its terms.
  int64_t terms = 0;
};

/// Evenly spaced elements of an input.
struct Run {
  int64_t first;
  int64_t step;
};

Run along_channels(const Extents& e, Element first) {
  return {e.offset(first.n, first.channel, first.position), e.offset(0, 1, 0)};
}

Run along_width(const Extents& e, Element first, int64_t stride) {
  return {e.offset(first.n, first.channel, first.position), e.offset(0, 0, stride)};
}

Point point_of(int64_t index, const Window& w, int64_t WindowAxis::*size) {
  return {index / (w.width.*size) / (w.height.*size), index / (w.width.*size) % (w.height.*size),
          index % (w.width.*size)};
}

/// -1 if the point lies outside.
int64_t index_of(const Point& point, const Window& w, int64_t WindowAxis::*size) {
  int64_t index = 0;
  for (std::size_t i = 0; const WindowAxis& axis : {w.depth, w.height, w.width}) {
    const int64_t at = point[i++];
    if (at < 0 || at >= axis.*size) return -1;
    index = index * (axis.*size) + at;
  }
  return index;
}

/// The input that a tap of an output reads, or -1.
int64_t source_of(const Window& w, const Point& out, const Point& tap) {
  return index_of({w.depth.source(out[0], tap[0]), w.height.source(out[1], tap[1]),
                   w.width.source(out[2], tap[2])},
                  w, &WindowAxis::in);
}

/// The output whose tap reads an input, or -1.
int64_t reader_of(const Window& w, const Point& in, const Point& tap) {
  const auto reader = [](const WindowAxis& axis, int64_t i, int64_t k) {
    const int64_t distance = i - axis.source(0, k);
    return distance % axis.stride == 0 ? distance / axis.stride : -1;
  };
  return index_of({reader(w.depth, in[0], tap[0]), reader(w.height, in[1], tap[1]),
                   reader(w.width, in[2], tap[2])},
                  w, &WindowAxis::out);
}

/// Computes single outputs of a product from the patterns of its inputs.
class Oracle {
 public:
  Oracle(const Problem& problem, const std::vector<Tensor>& patterns)
      : problem_(problem), activation_(Activation::of(problem.attrs)) {
    for (std::size_t slot = 0; slot < patterns.size(); ++slot) {
      inputs_.at(slot) = patterns[slot].to(DType::f64);
    }
    if (!problem.attrs.has<ConvSettings>()) return;
    conv_ = Convolution::of(problem);
    if (!problem.is(conv_pool_op)) return;
    pool_ = ConvPool::of(problem).pool.attrs.get<PoolSettings>().window;
  }

  /// Under pooling, `terms` is the least of the window's.
  Sum output(Element at) const {
    Sum sum = pool_.rank > 0 ? pooled(at) : product(at);
    const int64_t offset = problem_.output().extents().offset(at.n, at.channel, at.position);
    for (const auto& [slot, index] :
         {std::pair{Weighted::bias, at.channel}, {Weighted::residual, offset}}) {
      if (inputs_[slot].empty()) continue;
      const double addend = inputs_[slot].values<double>()[index % inputs_[slot].size()];
      sum.value += addend;
      sum.squares += addend * addend;
    }
    sum.value = activation_(sum.value);
    return sum;
  }

 private:
  void add_terms(Sum& sum, int64_t count, Run left, Run right) const {
    const std::span<const double> a = inputs_[0].values<double>();
    const std::span<const double> b = inputs_[1].values<double>();
    left = {left.first % std::ssize(a), left.step % std::ssize(a)};
    right = {right.first % std::ssize(b), right.step % std::ssize(b)};
    Sum part = sum;
    for (int64_t i = 0; i < count; ++i) {
      const double term = a[left.first] * b[right.first];
      part.value += term;
      part.squares += term * term;
      left.first += left.step - (left.first + left.step < std::ssize(a) ? 0 : std::ssize(a));
      right.first += right.step - (right.first + right.step < std::ssize(b) ? 0 : std::ssize(b));
    }
    sum = {part.value, part.squares, part.terms + count};
  }

  Sum product(Element at) const {
    if (problem_.is(batched_product_op))
      return of_matrices(BatchedProduct::matrices(problem_), at.n, at.position, at.channel);
    if (conv_.window.rank == 0) {
      const int64_t row = at.n * problem_.output().extents().positions + at.position;
      return of_matrices(MatrixProduct::of(problem_), 0, row, at.channel);
    }
    if (problem_.is(conv_data_grad_op)) return data_grad(at);
    return problem_.is(conv_weight_grad_op) ? weight_grad(at) : forward(at);
  }

  Sum of_matrices(const MatrixProduct& p, int64_t matrix, int64_t row, int64_t column) const {
    const int64_t a = matrix * p.m * p.k;
    const int64_t b = matrix * p.k * p.n;
    Sum sum;
    add_terms(sum, p.k, p.transposed_a ? Run{a + row, p.m} : Run{a + row * p.k, 1},
              p.transposed_b ? Run{b + column * p.k, 1} : Run{b + column, p.n});
    return sum;
  }

  int64_t group_inputs() const { return conv_.weight.shape[1]; }
  int64_t group_outputs() const { return conv_.weight.shape[0] / conv_.groups; }
  int64_t first_input(int64_t filter) const { return filter / group_outputs() * group_inputs(); }

  Sum forward(Element y) const {
    const Window& w = conv_.window;
    const Point out = point_of(y.position, w, &WindowAxis::out);
    Sum sum;
    for (int64_t tap = 0; tap < w.volume(); ++tap) {
      const int64_t in = source_of(w, out, point_of(tap, w, &WindowAxis::kernel));
      if (in < 0) continue;
      add_terms(sum, group_inputs(),
                along_channels(conv_.x.extents(), {y.n, first_input(y.channel), in}),
                along_channels(conv_.weight.extents(), {y.channel, 0, tap}));
    }
    return sum;
  }

  Sum data_grad(Element x) const {
    const Window& w = conv_.window;
    const Point in = point_of(x.position, w, &WindowAxis::in);
    const int64_t filter = x.channel / group_inputs() * group_outputs();
    const Extents weight = conv_.weight.extents();
    Sum sum;
    for (int64_t tap = 0; tap < w.volume(); ++tap) {
      const int64_t out = reader_of(w, in, point_of(tap, w, &WindowAxis::kernel));
      if (out < 0) continue;
      add_terms(sum, group_outputs(), along_channels(conv_.y.extents(), {x.n, filter, out}),
                {weight.offset(filter, x.channel % group_inputs(), tap), weight.offset(1, 0, 0)});
    }
    return sum;
  }

  Sum weight_grad(Element weight) const {
    const Window& w = conv_.window;
    const Point tap = point_of(weight.position, w, &WindowAxis::kernel);
    const Extents x = conv_.x.extents();
    const Extents y = conv_.y.extents();
    const int64_t channel = first_input(weight.n) + weight.channel;
    // The outputs of a line whose tap misses the padding.
    int64_t begin = 0;
    int64_t end = w.width.out;
    while (begin < end && w.width.source(begin, tap[2]) < 0) ++begin;
    while (begin < end && w.width.source(end - 1, tap[2]) >= w.width.in) --end;
    Sum sum;
    for (int64_t out = begin; begin < end && out < w.outputs(); out += w.width.out) {
      const int64_t in = source_of(w, point_of(out, w, &WindowAxis::out), tap);
      for (int64_t n = 0; in >= 0 && n < x.batch; ++n) {
        add_terms(sum, end - begin, along_width(y, {n, weight.n, out}, 1),
                  along_width(x, {n, channel, in}, w.width.stride));
      }
    }
    return sum;
  }

  Sum pooled(Element at) const {
    const Point out = point_of(at.position, pool_, &WindowAxis::out);
    Sum most{-INFINITY};
    for (int64_t tap = 0, seen = 0; tap < pool_.volume(); ++tap) {
      const int64_t in = source_of(pool_, out, point_of(tap, pool_, &WindowAxis::kernel));
      if (in < 0) continue;
      const Sum sum = forward({at.n, at.channel, in});
      most = {std::max(most.value, sum.value), std::max(most.squares, sum.squares),
              seen++ == 0 ? sum.terms : std::min(most.terms, sum.terms)};
    }
    return most;
  }

  const Problem& problem_;
  Activation activation_;
  std::array<Tensor, periods.size()> inputs_;
  Convolution conv_;
  Window pool_;
};

/// Along each axis, one in four is the first or the last, where padding and part tiles lie.
std::vector<Element> chosen_elements(const Shape& shape, int64_t count) {
  const Random random(0, RandomUse::filler, periods.size());
  std::set<Element> chosen;
  for (int64_t draw = 0; std::ssize(chosen) < count && draw < 4 * count * std::ssize(shape);) {
    const auto along = [&](int64_t size) -> int64_t {
      const RandomBits bits = random.at(draw++);
      const uint32_t side = below(8, bits.word[0]);
      const uint64_t any = (uint64_t{bits.word[1]} << 32 | bits.word[2]) % size;
      return side == 0 ? 0 : side == 1 ? size - 1 : static_cast<int64_t>(any);
    };
    Element element{along(shape[0]), along(shape[1])};
    for (std::size_t axis = 2; axis < shape.size(); ++axis) {
      element.position = element.position * shape[axis] + along(shape[axis]);
    }
    chosen.insert(element);
  }
  return {chosen.begin(), chosen.end()};
}

}  // namespace

bool ProductSamples::covers(const Problem& problem) {
  return std::ranges::any_of(
      std::array{&conv_op, &conv_pool_op, &conv_data_grad_op, &conv_weight_grad_op, &linear_op,
                 &linear_data_grad_op, &linear_weight_grad_op, &batched_product_op},
      [&](const OpDef* op) { return problem.is(*op); });
}

ProductSamples ProductSamples::of(const Problem& problem) {
  const TensorType& output = problem.output();
  ProductSamples result{.terms = ceil_div(problem.flops() / 2, output.size())};
  // Sums come to about 1, like the bias and the residual, and nothing leaves float16's range.
  const float factors = std::pow(9 / static_cast<float>(result.terms), 0.25F);
  for (int slot = 0; slot < std::ssize(problem.inputs); ++slot) {
    const TensorType& type = problem.input(slot);
    const float bound = slot < Weighted::bias ? factors : 1;
    result.patterns.push_back(uniform({std::min(type.size(), periods.at(slot))}, -bound, bound,
                                      Random(0, RandomUse::filler, slot))
                                  .to(type.dtype));
  }

  const std::vector<Element> elements = chosen_elements(
      output.shape, std::clamp(affordable_terms / result.terms, fewest_samples, most_samples));
  const Oracle oracle(problem, result.patterns);
  std::vector<Sum> sums(elements.size());
  run_tasks(std::ssize(sums), [&](int64_t i) { sums[i] = oracle.output(elements[i]); });

  double squares = 0;
  for (std::size_t i = 0; const auto& [n, channel, position] : elements) {
    const Sum& sum = sums[i++];
    result.samples.push_back(
        {output.extents().offset(n, channel, position), sum.value, sum.terms > 0});
    squares += sum.squares;
  }
  result.typical = std::sqrt(squares / static_cast<double>(sums.size()));
  return result;
}

}  // namespace convolt
