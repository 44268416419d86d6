#include <utility>

#include "backends/cpu/product/grid.hpp"
#include "backends/cpu/product/kernels.hpp"
#include "backends/cpu/product/packed_weights.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/product/gemm_conv.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/product/finisher-inl.hpp"
#include "backends/cpu/product/patches-inl.hpp"
#include "backends/cpu/vector/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

using Pass = Product::Pass;

/// Fetching a row or a column of a factor takes about as long as this many multiplications by it.
constexpr Grid::Overheads fetching{16, 16};

/// How many of `rows` rows of `length` floats to work on at a time. They should stay in the L2
/// cache, and be enough to hide the fetching of the other factor.
int64_t block_rows(int64_t rows, int64_t length) {
  const int64_t limit = std::clamp<int64_t>(cached_floats / 2 / length, 72, 192);
  return even_block(rows, limit, rows > limit ? 24 : 1);
}

/// Rows of the patch matrix times packed weights: a forward pass, or a pointwise data gradient.
class PatchProduct {
 public:
  PatchProduct(const Product& product, int64_t most_rows, ScratchPlan& plan)
      : patches_(product.conv.window, forward(product) ? product.channels() : product.filters()),
        packing_{patches_.length(), forward(product) ? product.filters() : product.channels()},
        input_size_(product.problem.input().size()),
        all_rows_(product.pools() ? 0 : product.problem.output().extents().rows()),
        block_(block_rows(most_rows, patches_.length() + std::min(packing_.columns, int64_t{512}))),
        matrix_(plan.add(patches_.trivial() ? 0 : block_ * patches_.pitch(), product.team.size())) {
  }

  int64_t block() const { return block_; }
  bool gathers() const { return !patches_.trivial(); }

  static bool forward(const Product& product) { return product.pass == Pass::forward; }

  Kernel kernel(const Product& product, const ScratchPlan& plan, const RunPacked& run) const {
    const auto pack = [packing = packing_, transposed = forward(product), team = product.team](
                          const float* weights, float* packed) {
      packing.pack(weights, transposed, packed, team);
    };
    return with_packed_weights(product, plan, packing_.size(), pack, run);
  }

  /// `gemm` says where the first row and column go, and what is done to them.
  void run(const Launch& launch, const float* packed, int member, Share rows, Share columns,
           Gemm gemm) const {
    const Region x(launch.input<float>(), input_size_);
    float* matrix = matrix_.in(launch.scratch, member);
    gemm.columns = columns.size();
    gemm.depth = packing_.depth;
    gemm.b = packing_.at(packed, columns.begin);
    for (int64_t row = rows.begin; row < rows.end; row += block_) {
      gemm.rows = std::min(block_, rows.end - row);
      if (patches_.trivial()) {
        gemm.a = {&x[row * gemm.depth], gemm.depth};
      } else {
        patches_.gather(x.data(), row, gemm.rows, matrix);
        gemm.a = {matrix, patches_.pitch()};
      }
      Lookahead ahead{patches_.new_input(x, row + gemm.rows, gemm.rows)};
      if (gemm.columns == gemm.c_step && gemm.rows * gemm.c_step <= cached_floats) {
        const int64_t size = gemm.rows * gemm.c_step;
        const int64_t next =
            std::clamp<int64_t>(all_rows_ - row - gemm.rows, 0, block_) * gemm.c_step;
        if (gemm.addend != nullptr)
          ahead.later[0] = {gemm.addend + size, gemm.addend + size + next};
        ahead.later[1] = {gemm.c + size, gemm.c + size + next};
      }
      multiply(gemm, ahead);
      gemm.c += gemm.rows * gemm.c_step;
      if (gemm.addend != nullptr) gemm.addend += gemm.rows * gemm.c_step;
    }
  }

 private:
  Patches patches_;
  Packing packing_;
  int64_t input_size_;
  int64_t all_rows_;  ///< Of the output, if the product goes straight there. Otherwise 0.
  int64_t block_;
  Slot<float> matrix_;
};

const float* advanced(const float* optional, int64_t by) {
  return optional == nullptr ? nullptr : optional + by;
}

Kernel direct(const Product& product) {
  const Extents out = product.problem.output().extents();
  const Activation activation = Activation::of(product.problem.attrs);
  const Team team = product.team;
  const Grid grid(team, out.rows(), out.channels, panel_width, fetching);
  ScratchPlan plan;
  const PatchProduct multiplier(product, grid.most_rows(), plan);
  // Each cell is cut into pieces, which another thread can take over.
  const int64_t height = multiplier.block();
  const int64_t down = ceil_div(grid.most_rows(), height);
  const int64_t width =
      multiplier.gathers() || team.size() == 1
          ? grid.most_columns()
          : even_block(grid.most_columns(), std::max<int64_t>(128, grid.most_columns() * down / 16),
                       panel_width);
  const int64_t across = ceil_div(grid.most_columns(), width);
  return multiplier.kernel(product, plan, [=](const Launch& launch, const float* packed) {
    team.balance(team.size() * down * across, [&](int64_t piece, int member) {
      Grid::Cell cell = grid.cell(static_cast<int>(piece / (down * across)));
      cell.rows = cell.rows.piece(piece / across % down, height);
      cell.columns = cell.columns.piece(piece % across, width);
      if (cell.empty()) return;
      const int64_t corner = cell.rows.begin * out.channels + cell.columns.begin;
      multiplier.run(launch, packed, member, cell.rows, cell.columns,
                     {.c = launch.output<float>() + corner,
                      .c_step = out.channels,
                      .addend = advanced(launch.input<float>(Weighted::residual), corner),
                      .bias = advanced(launch.input<float>(Weighted::bias), cell.columns.begin),
                      .activation = activation});
    });
  });
}

/// Works on a few pairs of lines of one image at a time.
Kernel pooled(const Product& product) {
  const Finisher finisher(product);
  const Team team = product.team;
  const int64_t height = product.conv.window.height.out;
  const int64_t width = product.conv.window.width.out;
  const int64_t pairs = height / 2;
  const Grid grid(team, product.batch() * pairs, product.filters(), panel_width, {1, 1});
  const int64_t most_pairs = even_block(pairs, ceil_div(int64_t{48}, width));
  const int64_t pitch = round_up(grid.most_columns(), lanes);
  ScratchPlan plan;
  const PatchProduct multiplier(product, 2 * most_pairs * width, plan);
  const Slot<float> slot = plan.add(2 * most_pairs * width * pitch, team.size());
  return multiplier.kernel(product, plan, [=](const Launch& launch, const float* packed) {
    team.each([&](int member) {
      const Grid::Cell cell = grid.cell(member);
      float* values = slot.in(launch.scratch, member);
      for (int64_t pair = cell.rows.begin; !cell.empty() && pair < cell.rows.end;) {
        const int64_t example = pair / pairs;
        const int64_t top = pair % pairs * 2;
        const int64_t lines = 2 * std::min({most_pairs, cell.rows.end - pair, pairs - top / 2});
        const int64_t first = (example * height + top) * width;
        multiplier.run(launch, packed, member, {first, first + lines * width},
                       {cell.columns.begin, round_up(cell.columns.end, lanes)},
                       {.c = values, .c_step = pitch});
        finisher.write(launch, {values, pitch, width * pitch, example, top, 0, lines,
                                finisher.width(), cell.columns.begin, cell.columns.size()});
        pair += lines / 2;
      }
    });
  });
}

/// The outputs along an axis, counted on through a batch, whose windows may hold some inputs.
Share outputs_over(const WindowAxis& axis, Share inputs) {
  const int64_t first = inputs.begin % axis.in + axis.before - (axis.span() - 1);
  const int64_t last = (inputs.end - 1) % axis.in + axis.before;
  return {inputs.begin / axis.in * axis.out +
              std::min(ceil_div(std::max<int64_t>(first, 0), axis.stride), axis.out),
          (inputs.end - 1) / axis.in * axis.out + std::min(last / axis.stride + 1, axis.out)};
}

/// Computes the gradient of the patches and adds it up. A thread owns slabs of dx: lines of an
/// image, or planes of a volume. Patches that cross into its neighbour's are computed by both.
Kernel scattered(const Product& product) {
  const Window& window = product.conv.window;
  const Patches patches(window, product.channels());
  const Packing packing{product.filters(), patches.length()};
  const Team team = product.team;
  const WindowAxis axis = window.rank == 3 ? window.depth : window.height;
  const int64_t slabs = product.batch() * axis.in;
  const int64_t slab_size = product.conv.x.size() / slabs;
  const int64_t pixels = window.outputs();
  const int64_t all_rows = product.batch() * pixels;
  const int64_t block = block_rows(ceil_div(all_rows, team.size()), patches.length());
  ScratchPlan plan;
  const Slot<float> slot = plan.add(block * patches.pitch(), team.size());
  const auto run = [=](const Launch& launch, const float* packed) {
    team.share(slabs, [&](Share share) {
      if (share.size() == 0) return;
      const Region dy(launch.input<float>(), all_rows * packing.depth);
      auto* dx = launch.output<float>();
      float* matrix = slot.in(launch.scratch, share.member);
      const Share owned{share.begin * slab_size, share.end * slab_size};
      // An example is cleared only as it is reached, so that it is still in the cache.
      auto clear_to = [&, cleared = owned.begin](int64_t end) mutable {
        end = std::clamp(end, cleared, owned.end);
        std::fill(dx + std::exchange(cleared, end), dx + end, 0);
      };
      const Share outputs = outputs_over(axis, share);
      const int64_t end = outputs.end * (pixels / axis.out);
      for (int64_t row = outputs.begin * (pixels / axis.out); row < end; row += block) {
        const int64_t rows = std::min(block, end - row);
        Lookahead ahead{patches.new_input({dx, dx + owned.end}, row, rows),
                        {part_of(dy, (row + rows) * packing.depth, rows * packing.depth)}};
        multiply({rows,
                  packing.columns,
                  packing.depth,
                  {&dy[row * packing.depth], packing.depth},
                  packing.at(packed, 0),
                  matrix,
                  patches.pitch()},
                 ahead);
        clear_to(ceil_div(row + rows, pixels) * axis.in * slab_size);
        patches.scatter(matrix, row, rows, dx, owned);
      }
      clear_to(owned.end);
    });
  };
  return with_packed_weights(
      product, plan, packing.size(),
      [=](const float* weights, float* packed) { packing.pack(weights, false, packed, team); },
      run);
}

/// Whether a column of a matrix with such rows would crowd into a few sets of the cache.
bool crowds(int64_t row_length) { return row_length % 128 == 0; }

/// Makes a left factor of dyᵀ, for a block of pixels and a band of filters at a time.
class TurnedGradient {
 public:
  /// Narrow tiles would wait for a new cache line of dy in every step, so they get a transposed
  /// copy if there are enough panels to pay for it.
  TurnedGradient(const Product& product, const Grid& grid, int64_t columns, ScratchPlan& plan)
      : filters_(product.filters()),
        transposes_(panel_width == 2 * lanes && columns >= 64),
        block_(even_block(grid.most_rows(), transposes_ ? 256 : 128)),
        band_(transposes_ ? even_block(grid.most_columns(), 16 * tile_rows, 2 * tile_rows)
                          : grid.most_columns()),
        pitch_(odd_pitch(transposes_ ? block_ : band_)),
        copy_(plan.add(transposes_        ? band_ * pitch_
                       : crowds(filters_) ? block_ * pitch_
                                          : 0,
                       product.team.size())) {}

  int64_t block() const { return block_; }
  int64_t band() const { return band_; }

  /// Of so many pixels and filters from `corner` on.
  Rows of(const Launch& launch, int member, const float* corner, int64_t pixels,
          int64_t filters) const {
    float* copy = copy_.in(launch.scratch, member);
    if (transposes_) {
      transpose(pixels, filters, corner, filters_, copy, pitch_);
      return {copy, pitch_};
    }
    if (!crowds(filters_)) return {corner, 1, filters_};
    copy_rows(pixels, filters, corner, filters_, copy, pitch_);
    return {copy, 1, pitch_};
  }

 private:
  int64_t filters_;
  bool transposes_;
  int64_t block_;
  int64_t band_;
  int64_t pitch_;
  Slot<float> copy_;
};

/// dweight = dyᵀ · patches. Each band of pixels but the first sums into a copy of its own.
Kernel weight_grad(const Product& product) {
  const Patches patches(product.conv.window, product.channels());
  const Team team = product.team;
  const int64_t filters = product.filters();
  const int64_t length = patches.length();
  const int64_t x_size = product.conv.x.size();
  const int64_t dy_size = product.conv.y.size();
  const Grid grid(team, dy_size / filters, filters, 8, {16, 128});
  const bool gathers = !patches.trivial() || length % lanes != 0 || crowds(length);
  ScratchPlan plan;
  const TurnedGradient turned(product, grid, length, plan);
  const int64_t block = turned.block();
  const Slot<float> matrix_slot = plan.add(gathers ? block * patches.pitch() : 0, team.size());
  const Slot<float> copies = plan.add(filters * length, grid.row_bands() - 1);

  const auto sum_pixels = [=](const Launch& launch, int member) {
    const auto [pixels, own_filters] = grid.cell(member);
    if (own_filters.size() == 0) return;
    const Region dy(launch.input<float>(0), dy_size);
    const Region x(launch.input<float>(1), x_size);
    float* matrix = matrix_slot.in(launch.scratch, member);
    float* sums =
        pixels.member == 0 ? launch.output<float>() : copies.in(launch.scratch, pixels.member - 1);
    for (int64_t row = pixels.begin; row < pixels.end; row += block) {
      const int64_t rows = std::min(block, pixels.end - row);
      if (gathers) patches.gather(x.data(), row, rows, matrix);
      const Panels right =
          gathers ? Panels{matrix, patches.pitch()} : Panels{&x[row * length], length};
      Lookahead ahead{patches.new_input(x, row + rows, rows),
                      {part_of(dy, (row + rows) * filters, rows * filters)}};
      for (int64_t first = own_filters.begin; first < own_filters.end; first += turned.band()) {
        const int64_t count = std::min(turned.band(), own_filters.end - first);
        const Rows left = turned.of(launch, member, &dy[row * filters + first], rows, count);
        float* to = sums + first * length;
        multiply({count, length, rows, left, right, to, length, row == pixels.begin ? nullptr : to},
                 ahead);
      }
    }
  };
  const auto run = [=](const Launch& launch) {
    auto* dweight = launch.output<float>();
    team.each([&](int member) { sum_pixels(launch, member); });
    if (grid.row_bands() == 1) return;
    team.for_elements(filters * length * grid.row_bands()).share(filters, [&](Share share) {
      for (int copy = 0; copy < grid.row_bands() - 1; ++copy) {
        add_to(dweight + share.begin * length,
               copies.in(launch.scratch, copy) + share.begin * length, share.size() * length);
      }
    });
  };
  return {run, plan.bytes()};
}

}  // namespace

Kernel gemm_conv(const Product& product) {
  if (product.pass == Pass::weight_grad) return weight_grad(product);
  if (product.pass == Pass::forward) return product.pools() ? pooled(product) : direct(product);
  const Patches patches(product.conv.window, product.channels());
  return patches.trivial() ? direct(product) : scattered(product);
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
CONVOLT_DISPATCH_PRODUCT(gemm_conv)
}  // namespace convolt::cpu
#endif
