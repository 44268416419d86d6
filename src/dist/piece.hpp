#pragma once

#include "dist/shard.hpp"
#include "ops/tensor/strided.hpp"

namespace convolt {

/// A box of a tensor's elements, in the memory of one shard or in one of its rooms.
struct Piece {
  Shard* shard = nullptr;
  float* data = nullptr;
  Shape origin;  ///< Of the box, in the whole tensor.
  Shape shape;
  Shape strides;

  /// Row-major, in a room.
  static Piece in(Shard& shard, Shard::Room room, Shape origin, const Shape& shape);

  int64_t size() const { return element_count(shape); }
  bool is_row_major() const;

  /// What it has of the entries from `first` up to `end` of the whole tensor's axis; perhaps none.
  Piece within(int axis, int64_t first, int64_t end) const;

  /// What it has in common with the box of `other`, on the axes from `first_axis` on.
  Piece within(const Piece& other, int first_axis = 0) const;
};

Shape row_major_strides(const Shape& shape);

/// Mixes what the boxes have in common into `target`, on any two devices.
void transfer(const Piece& source, const Piece& target, Mix mix = {});

/// From an entry of axis 0 of one whole tensor to an entry of another.
struct RowMove {
  int64_t source;
  int64_t target;
};

/// The same for those of `moves` that lead from one piece to the other, in their order.
void transfer_rows(const Piece& source, const Piece& target, std::span<const RowMove> moves,
                   Mix mix);

}  // namespace convolt
