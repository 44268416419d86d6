#pragma once

#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"

namespace convolt::cuda {

/// How a grid walks a channels-last tensor, seen as rows of packs. A thread keeps to one column,
/// so whatever belongs to its channels stays in its registers: their weights, or their sums.
///
/// threadIdx.x is the column within the block's tile, and threadIdx.y the row within a few.
class Columns {
 public:
  /// The end of a large tensor is what its last kernel left in the L2 cache, so a kernel that reads
  /// it next does best to start there.
  enum class Direction { forwards, backwards };

  /// No more blocks than run at once, since each has to set up for its channels.
  static Columns to_stream(int64_t rows, int64_t packs, int resident_blocks,
                           Direction direction = Direction::forwards, int least_rows = 1) {
    Columns columns(rows, packs, warp_threads, direction);
    columns.row_blocks_ = static_cast<int>(std::clamp<int64_t>(
        resident_blocks / columns.tiles(), 1, ceil_div(rows, least_rows * columns.lanes())));
    return columns;
  }

  /// For a kernel that sums the columns. With few rows, narrow tiles do without partial sums.
  static Columns to_sum(int64_t rows, int64_t packs, int resident_blocks) {
    if (rows <= 2048) return {rows, packs, rows <= 256 ? 8 : 2, Direction::forwards};
    return to_stream(rows, packs, resident_blocks, Direction::backwards, 4);
  }

  Grid grid() const { return {dim3(tiles(), row_blocks_), dim3(tile_, lanes())}; }
  int row_blocks() const { return row_blocks_; }
  CONVOLT_HOST_DEVICE int64_t rows() const { return rows_; }
  CONVOLT_HOST_DEVICE int packs() const { return packs_; }

  /// Threads beyond the last column get that one, and have no rows.
  __device__ int column() const { return min(own_column(), packs_ - 1); }

  /// True in one thread for each column.
  __device__ bool is_first() const { return blockIdx.y == 0 && leads_block(); }
  __device__ bool leads_block() const { return threadIdx.y == 0 && own_column() < packs_; }

  /// Calls `use(index, fetch(index))` for this thread's packs. `Depth` fetches are in flight before
  /// the first is used, which is what keeps the memory busy.
  template <int Depth, class Fetch, class Use>
  __device__ void walk(const Fetch& fetch, const Use& use) const {
    if (own_column() >= packs_) return;
    // The grid covers `stride` rows at a time, so all blocks move through the memory together.
    const int64_t stride = int64_t{gridDim.y} * blockDim.y;
    int64_t row = int64_t{blockIdx.y} * blockDim.y + threadIdx.y;
    const int64_t step = (backwards_ ? -stride : stride) * packs_;
    int64_t index = (backwards_ ? rows_ - 1 - row : row) * packs_ + own_column();
    const auto take = [&]<int Count>() {
      for (; row + (Count - 1) * stride < rows_; row += Count * stride, index += Count * step) {
        decltype(fetch(index)) fetched[Count];
        each<Count>([&](int i) { fetched[i] = fetch(index + i * step); });
        each<Count>([&](int i) { use(index + i * step, fetched[i]); });
      }
    };
    take.template operator()<Depth>();
    if constexpr (Depth > 4) take.template operator()<4>();
#pragma unroll 1
    for (; row < rows_; row += stride, index += step) use(index, fetch(index));
  }

  /// For a kernel whose rows are larger pieces of work.
  template <class Visitor>
  __device__ void for_each(const Visitor& visit) const {
    if (own_column() >= packs_) return;
    const int64_t stride = int64_t{gridDim.y} * blockDim.y;
    for (int64_t row = int64_t{blockIdx.y} * blockDim.y + threadIdx.y; row < rows_; row += stride) {
      visit(row * packs_ + own_column());
    }
  }

 private:
  Columns(int64_t rows, int64_t packs, int widest_tile, Direction direction)
      : rows_(rows),
        packs_(static_cast<int>(packs)),
        tile_(std::min(packs_, widest_tile)),
        backwards_(direction == Direction::backwards) {
    // A somewhat narrower tile is better than idle threads in the last.
    for (int tile = tile_; tile > tile_ / 2; --tile) {
      if (packs_ % tile == 0) {
        tile_ = tile;
        break;
      }
    }
  }

  int tiles() const { return ceil_div(packs_, tile_); }
  int lanes() const { return block_threads / tile_; }
  __device__ int own_column() const { return blockIdx.x * blockDim.x + threadIdx.x; }

  int64_t rows_;
  int packs_;
  int tile_;
  int row_blocks_ = 1;
  bool backwards_;
};

}  // namespace convolt::cuda
