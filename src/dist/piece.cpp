#include "dist/piece.hpp"

#include <algorithm>

namespace convolt {
namespace {

using Room = Shard::Room;

/// What passes between two devices at a time, so that a transfer needs little memory of its own.
constexpr int64_t most_staged = 16 << 20;

/// The operators take the address of a first element, and the rest from their attributes.
const TensorType address{DType::f32, {1}};

void mix_on(Shard& shard, const Piece& source, const Piece& target, Mix mix) {
  const Attrs attrs(Walk::of(source.shape, source.strides, target.strides), mix);
  shard.run({&mix_op, attrs, {address}, {address}}, {source.data}, target.data);
}

/// The moves count from each piece's first row.
void mix_rows_on(Shard& shard, const Piece& source, const Piece& target, std::vector<RowMove> moves,
                 Mix mix) {
  std::ranges::stable_sort(moves, {}, &RowMove::target);
  std::vector<int64_t> plan;
  for (int64_t i = 0; i < std::ssize(moves); ++i) {
    if (i == 0 || moves[i].target != moves[i - 1].target) plan.push_back(i);
  }
  const int64_t runs = std::ssize(plan);
  plan.push_back(std::ssize(moves));
  for (int64_t run = 0; run < runs; ++run) {
    plan.push_back(moves[plan[run]].target * target.strides[0]);
  }
  for (const RowMove& move : moves) plan.push_back(move.source * source.strides[0]);

  auto* placed = shard.room<int64_t>(Room::plan, std::ssize(plan));
  shard.stream().copy(placed, plan.data(), plan.size() * sizeof(int64_t));
  shard.stream().synchronize();
  const Walk row = Walk::of(without_batch(source.shape), without_batch(source.strides),
                            without_batch(target.strides));
  shard.run({&mix_rows_op,
             RowMoves{row, mix, runs},
             {address, {DType::i64, {std::ssize(plan)}}},
             {address}},
            {source.data, placed}, target.data);
}

/// Gives `work` to `worker` after all that `other` has been given, and before all that it will be.
void together(Shard& worker, Shard& other, const Work& work) {
  worker.follow(other);
  work();
  other.follow(worker);
}

/// Both are row-major. A GPU's stream carries the copy, straight from a peer where it can.
void send(const Piece& source, const Piece& target) {
  const bool pulls = !target.shard->on_host();
  Shard& carrier = pulls ? *target.shard : *source.shard;
  together(carrier, pulls ? *source.shard : *target.shard,
           [&] { carrier.stream().copy(target.data, source.data, source.size() * sizeof(float)); });
}

Piece room_for(const Piece& piece, Room room) {
  return Piece::in(*piece.shard, room, piece.origin, piece.shape);
}

/// For equal boxes on two devices.
void stage(const Piece& source, const Piece& target, Mix mix) {
  if (source.size() > most_staged) {
    const auto axis = static_cast<int>(
        std::ranges::find_if(source.shape, [](int64_t n) { return n > 1; }) - source.shape.begin());
    const int64_t first = source.origin[axis];
    const int64_t middle = first + source.shape[axis] / 2;
    transfer(source.within(axis, first, middle), target, mix);
    return transfer(source.within(axis, middle, first + source.shape[axis]), target, mix);
  }
  Piece packed = source;
  if (!source.is_row_major()) {
    packed = room_for(source, Room::outgoing);
    mix_on(*source.shard, source, packed, {});
  }
  if (target.is_row_major() && mix.copies()) return send(packed, target);
  const Piece arrived = room_for(target, Room::incoming);
  send(packed, arrived);
  mix_on(*target.shard, arrived, target, mix);
}

void stage_rows(const Piece& source, const Piece& target, std::span<const RowMove> moves, Mix mix) {
  std::vector<RowMove> packing;
  std::vector<RowMove> unpacking;
  for (int64_t i = 0; i < std::ssize(moves); ++i) {
    packing.push_back({moves[i].source, i});
    unpacking.push_back({i, moves[i].target});
  }
  const Shape shape = with_batch(std::ssize(moves), without_batch(source.shape));
  const Piece packed = Piece::in(*source.shard, Room::outgoing, source.origin, shape);
  const Piece arrived = Piece::in(*target.shard, Room::incoming, source.origin, shape);
  mix_rows_on(*source.shard, source, packed, std::move(packing), {});
  send(packed, arrived);
  mix_rows_on(*target.shard, arrived, target, std::move(unpacking), mix);
}

}  // namespace

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (auto axis = std::ssize(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

Piece Piece::in(Shard& shard, Room room, Shape origin, const Shape& shape) {
  return {&shard, shard.room(room, element_count(shape)), std::move(origin), shape,
          row_major_strides(shape)};
}

bool Piece::is_row_major() const {
  const Shape dense = row_major_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

Piece Piece::within(int axis, int64_t first, int64_t end) const {
  Piece part = *this;
  part.origin[axis] = std::max(first, origin[axis]);
  part.shape[axis] =
      std::max<int64_t>(0, std::min(end, origin[axis] + shape[axis]) - part.origin[axis]);
  if (part.size() > 0) part.data += (part.origin[axis] - origin[axis]) * strides[axis];
  return part;
}

Piece Piece::within(const Piece& other, int first_axis) const {
  Piece part = *this;
  for (int axis = first_axis; axis < std::ssize(shape); ++axis) {
    part = part.within(axis, other.origin[axis], other.origin[axis] + other.shape[axis]);
  }
  return part;
}

void transfer(const Piece& source, const Piece& target, Mix mix) {
  const Piece from = source.within(target);
  const Piece to = target.within(source);
  if (from.size() == 0) return;
  if (!to.shard->shares_device_with(*from.shard)) return stage(from, to, mix);
  together(*to.shard, *from.shard, [&] { mix_on(*to.shard, from, to, mix); });
}

void transfer_rows(const Piece& source, const Piece& target, std::span<const RowMove> moves,
                   Mix mix) {
  const Piece from = source.within(target, 1);
  const Piece to = target.within(source, 1);
  if (from.size() == 0) return;
  std::vector<RowMove> own;
  for (const RowMove& move : moves) {
    const RowMove local{move.source - from.origin[0], move.target - to.origin[0]};
    const bool leaves = local.source >= 0 && local.source < from.shape[0];
    if (leaves && local.target >= 0 && local.target < to.shape[0]) own.push_back(local);
  }
  if (own.empty()) return;
  if (to.shard->shares_device_with(*from.shard)) {
    return together(*to.shard, *from.shard, [&] { mix_rows_on(*to.shard, from, to, own, mix); });
  }
  const int64_t at_once = std::max<int64_t>(1, most_staged / (from.size() / from.shape[0]));
  for (int64_t first = 0; first < std::ssize(own); first += at_once) {
    const int64_t count = std::min(at_once, std::ssize(own) - first);
    stage_rows(from, to, std::span(own).subspan(first, count), mix);
  }
}

}  // namespace convolt
