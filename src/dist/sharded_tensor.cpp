#include "convolt/sharded_tensor.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "dist/piece.hpp"
#include "formats/file.hpp"
#include "formats/safetensors.hpp"
#include "ops/nn/linear.hpp"

namespace convolt {

/// A tensor's shards as pieces.
struct Pieces {
  /// Without the empty ones, and in their order.
  static std::vector<Piece> of(const ShardedTensor& tensor) {
    std::vector<Piece> pieces;
    const int axis = tensor.split_.axis;
    Shape origin(tensor.shape_.size());
    for (std::size_t i = 0; i < tensor.shards_.size(); ++i) {
      Piece piece{tensor.shards_[i].get(), tensor.shards_[i]->data(), origin, tensor.shape_};
      origin[axis] += piece.shape[axis] = tensor.split_.sizes[i];
      Shape stored(origin.size());
      for (std::size_t a = 0; a < stored.size(); ++a)
        stored[tensor.stored_axes_[a]] = piece.shape[a];
      const Shape strides = row_major_strides(stored);
      for (const int place : tensor.stored_axes_) piece.strides.push_back(strides[place]);
      if (piece.size() > 0) pieces.push_back(std::move(piece));
    }
    return pieces;
  }

  /// The host works as it is asked, so the GPUs get their work before that.
  static std::vector<Piece> gpus_first(const ShardedTensor& tensor) {
    std::vector<Piece> pieces = of(tensor);
    std::ranges::stable_partition(pieces, [](const Piece& p) { return !p.shard->on_host(); });
    return pieces;
  }

  /// One shard on the elements of a host tensor, if those are float32 and channels first.
  static ShardedTensor view(const Tensor& values) {
    const auto owner = std::make_shared<Tensor>(values.to(DType::f32));
    const Device host("ref");
    ShardedTensor tensor;
    tensor.shape_ = values.shape();
    tensor.split_ = {0, {host}, {values.shape()[0]}};
    tensor.stored_axes_.resize(values.shape().size());
    std::iota(tensor.stored_axes_.begin(), tensor.stored_axes_.end(), 0);
    tensor.shards_ = {
        std::make_shared<Shard>(host, Buffer(owner, static_cast<std::byte*>(owner->data())))};
    return tensor;
  }

  /// `source`, or a copy of it if writing to `target` would change it.
  static ShardedTensor apart(const ShardedTensor& source, const ShardedTensor& target) {
    return source.shards_ == target.shards_ ? source.clone() : source;
  }
};

namespace {

using Room = Shard::Room;

void expect_axis(int axis, const Shape& shape) {
  if (axis < 0 || axis >= std::ssize(shape)) {
    fail(ErrorCode::invalid_argument, "a tensor of shape {} has no axis {}", to_string(shape),
         axis);
  }
}

void expect_shape(std::string_view operand, const Shape& found, const Shape& expected) {
  if (found != expected) {
    fail(ErrorCode::invalid_argument, "the shape of {} is {}; expected {}", operand,
         to_string(found), to_string(expected));
  }
}

Split completed(Split split, const Shape& shape) {
  element_count(shape);
  if (shape.empty() || std::ssize(shape) > Walk::max_axes) {
    fail(ErrorCode::invalid_argument, "a sharded tensor can't have {} axes; expected 1 to {}",
         shape.size(), Walk::max_axes);
  }
  expect_axis(split.axis, shape);
  const int64_t count = std::ssize(split.devices);
  const int64_t length = shape[split.axis];
  if (count == 0) fail(ErrorCode::invalid_argument, "a split needs at least one device");
  for (int64_t i = 0, even = split.sizes.empty() ? count : 0; i < even; ++i) {
    split.sizes.push_back(length / count + (i < length % count ? 1 : 0));
  }
  int64_t left = length;
  for (const int64_t size : split.sizes) left = size < 0 || size > left ? -1 : left - size;
  if (std::ssize(split.sizes) != count || left != 0) {
    fail(ErrorCode::invalid_argument,
         "the shards' sizes are {}; expected one for each of the {} devices, adding up to {}",
         to_string(split.sizes), count, length);
  }
  return split;
}

void mix_into(const ShardedTensor& target, const ShardedTensor& source, Mix mix) {
  expect_shape("the source", source.shape(), target.shape());
  const ShardedTensor safe = Pieces::apart(source, target);
  const std::vector<Piece> sources = Pieces::gpus_first(safe);
  for (const Piece& to : Pieces::gpus_first(target)) {
    for (const Piece& from : sources) transfer(from, to, mix);
  }
}

/// Checks the indices. Move i leads from row i to the row of index i.
std::vector<RowMove> moves_to(ShardedTensor::Indices indices, const Shape& table,
                              const Shape& rows) {
  expect_shape("the rows", rows, with_batch(std::ssize(indices), without_batch(table)));
  std::vector<RowMove> moves;
  for (const int64_t index : indices) {
    if (index < 0 || index >= table[0]) {
      fail(ErrorCode::invalid_argument, "index {} is {}, but the tensor has {} rows", moves.size(),
           index, table[0]);
    }
    moves.push_back({std::ssize(moves), index});
  }
  return moves;
}

void move_rows(const ShardedTensor& target, const ShardedTensor& source,
               const std::vector<RowMove>& moves, Mix mix) {
  const ShardedTensor safe = Pieces::apart(source, target);
  const std::vector<Piece> sources = Pieces::of(safe);
  for (const Piece& to : Pieces::gpus_first(target)) {
    for (const Piece& from : sources) transfer_rows(from, to, moves, mix);
  }
}

/// `left` is row-major. `right` is a whole shard, so it is that too, or else its transpose is.
Piece product_of(const Piece& left, const Piece& right) {
  const Shape shape{left.shape[0], right.shape[1]};
  const Piece result = Piece::in(*right.shard, Room::result, {0, right.origin[1]}, shape);
  const bool plain = right.is_row_major();
  const Shape stored = plain ? right.shape : Shape{right.shape[1], right.shape[0]};
  right.shard->run({plain ? &linear_data_grad_op : &linear_op,
                    {},
                    {{DType::f32, left.shape}, {DType::f32, stored}},
                    {{DType::f32, shape}}},
                   {left.data, right.data}, result.data);
  return result;
}

}  // namespace

ShardedTensor::ShardedTensor(Shape shape, Split split)
    : shape_(std::move(shape)),
      split_(completed(std::move(split), shape_)),
      stored_axes_(shape_.size()) {
  std::iota(stored_axes_.begin(), stored_axes_.end(), 0);
  const auto gpu = std::ranges::find_if(split_.devices, &Device::is_gpu);
  for (std::size_t i = 0; i < split_.devices.size(); ++i) {
    const Device& device = split_.devices[i];
    Shape own = shape_;
    own[split_.axis] = split_.sizes[i];
    const std::size_t bytes = element_count(own) * sizeof(float);
    const bool pinned = !device.is_gpu() && gpu != split_.devices.end();
    Buffer memory = bytes == 0 ? nullptr
                    : pinned   ? Internals::backend(*gpu)->allocate_pinned(bytes)
                               : Internals::backend(device)->allocate(bytes);
    shards_.push_back(std::make_shared<Shard>(device, std::move(memory)));
  }
  zero();
}

ShardedTensor ShardedTensor::from(const Tensor& values, Split split) {
  return ShardedTensor(values.shape(), std::move(split)).copy_from(values);
}

ShardedTensor ShardedTensor::load(const std::filesystem::path& file, Split split,
                                  const std::string& name) {
  const TensorArchive archive = read_safetensors(file);
  const auto found = archive.tensors.find(name);
  if (found == archive.tensors.end() || !is_floating(found->second.dtype())) {
    reject_path(file, "it holds no floating-point tensor called '{}'", printable(name));
  }
  return from(found->second, std::move(split));
}

void ShardedTensor::save(const std::filesystem::path& file, const std::string& name) const {
  write_safetensors(file, {.tensors = {{name, to_host()}}});
}

float* ShardedTensor::shard_data(int shard) const {
  if (shard < 0 || shard >= std::ssize(shards_)) {
    fail(ErrorCode::invalid_argument, "there is no shard {} among {}", shard, shards_.size());
  }
  return shards_[shard]->data();
}

void ShardedTensor::synchronize() const {
  for (const auto& shard : shards_) shard->stream().synchronize();
}

Tensor ShardedTensor::to_host() const {
  Tensor values(shape_);
  mix_into(Pieces::view(values), *this, {});
  return values;
}

ShardedTensor ShardedTensor::clone() const {
  ShardedTensor copy;
  return shards_.empty() ? copy : copy.resize_as(*this).copy_from(*this);
}

ShardedTensor ShardedTensor::transpose(int first, int second) const {
  expect_axis(first, shape_);
  expect_axis(second, shape_);
  ShardedTensor view = *this;
  std::swap(view.shape_[first], view.shape_[second]);
  std::swap(view.stored_axes_[first], view.stored_axes_[second]);
  if (split_.axis == first) view.split_.axis = second;
  if (split_.axis == second) view.split_.axis = first;
  return view;
}

ShardedTensor& ShardedTensor::resize_as(const ShardedTensor& other) {
  const Split& wanted = other.split_;
  if (shape_ == other.shape_ && split_.axis == wanted.axis && split_.sizes == wanted.sizes &&
      std::ranges::equal(split_.devices, wanted.devices, {}, &Device::name, &Device::name)) {
    return *this;
  }
  return *this = other.shards_.empty() ? ShardedTensor() : ShardedTensor(other.shape_, wanted);
}

ShardedTensor& ShardedTensor::copy_from(const ShardedTensor& source) {
  mix_into(*this, source, {});
  return *this;
}

ShardedTensor& ShardedTensor::copy_from(const Tensor& source) {
  expect_shape("the source", source.shape(), shape_);
  return copy_from(Pieces::view(source));
}

ShardedTensor& ShardedTensor::zero() {
  for (const Piece& piece : Pieces::gpus_first(*this)) {
    piece.shard->stream().zero(piece.data, piece.size() * sizeof(float));
  }
  return *this;
}

ShardedTensor& ShardedTensor::uniform(float low, float high, uint64_t seed, uint32_t sequence) {
  if (!(low <= high) || !std::isfinite(high - low) || sequence >= 1U << 24) {
    fail(ErrorCode::invalid_argument,
         "can't draw from {} to {} in sequence {}; expected finite bounds in order, and a sequence "
         "below 2^24",
         low, high, sequence);
  }
  const Shape whole = row_major_strides(shape_);
  for (const Piece& piece : Pieces::gpus_first(*this)) {
    const int64_t origin = piece.origin[split_.axis] * whole[split_.axis];
    const Attrs attrs(FillSettings{seed, sequence, low, high, origin},
                      Walk::of(piece.shape, whole, piece.strides));
    piece.shard->run({&fill_uniform_op, attrs, {}, {{DType::f32, {piece.size()}}}}, {}, piece.data);
  }
  return *this;
}

ShardedTensor& ShardedTensor::add(const ShardedTensor& other, float alpha) {
  mix_into(*this, other, {alpha, 1});
  return *this;
}

ShardedTensor& ShardedTensor::multiply(float factor) {
  for (const Piece& piece : Pieces::gpus_first(*this)) transfer(piece, piece, {factor, 0});
  return *this;
}

ShardedTensor& ShardedTensor::addmm(const ShardedTensor& a, const ShardedTensor& b, float alpha,
                                    float beta) {
  if (a.shape_.size() != 2 || b.shape_.size() != 2 || a.shape_[1] != b.shape_[0]) {
    fail(ErrorCode::invalid_argument, "can't multiply {} by {}; expected MxK and KxN",
         to_string(a.shape_), to_string(b.shape_));
  }
  expect_shape("the result", shape_, {a.shape_[0], b.shape_[1]});
  if (size() == 0) return *this;

  // All shards get their operands before any starts to multiply, or they would wait for each other.
  // Nothing is written until then, so this tensor may be an operand too.
  const std::vector<Piece> rights = Pieces::gpus_first(b);
  std::vector<Piece> parts;
  for (const Piece& right : rights) {
    parts.push_back(
        Piece::in(*right.shard, Room::operand, {0, right.origin[0]}, {shape_[0], right.shape[0]}));
    for (const Piece& from : Pieces::of(a)) transfer(from, parts.back());
  }
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = product_of(parts[i], rights[i]);
  if (beta != 1) beta == 0 ? zero() : multiply(beta);
  for (const Piece& to : Pieces::gpus_first(*this)) {
    for (const Piece& part : parts) transfer(part, to, {alpha, 1});
  }
  return *this;
}

double ShardedTensor::norm() const {
  const std::vector<Piece> pieces = Pieces::gpus_first(*this);
  const auto parts_of = [](const Piece& piece) {
    return piece.shard->room<double>(Room::result, square_sum_parts);
  };
  for (const Piece& piece : pieces) {
    piece.shard->run(
        {&square_sum_op, {}, {{DType::f32, {piece.size()}}}, {{DType::f64, {square_sum_parts}}}},
        {piece.data}, parts_of(piece));
  }
  double sum = 0;
  std::vector<double> parts(square_sum_parts);
  for (const Piece& piece : pieces) {
    piece.shard->stream().copy(parts.data(), parts_of(piece), parts.size() * sizeof(double));
    piece.shard->stream().synchronize();
    sum = std::accumulate(parts.begin(), parts.end(), sum);
  }
  return std::sqrt(sum);
}

void ShardedTensor::gather(Indices indices, ShardedTensor& rows) const {
  std::vector<RowMove> moves = moves_to(indices, shape_, rows.shape_);
  for (RowMove& move : moves) std::swap(move.source, move.target);
  move_rows(rows, *this, moves, {});
}

Tensor ShardedTensor::gather(Indices indices) const {
  Tensor rows(with_batch(std::ssize(indices), without_batch(shape_)));
  ShardedTensor view = Pieces::view(rows);
  gather(indices, view);
  return rows;
}

ShardedTensor& ShardedTensor::scatter_add(Indices indices, const ShardedTensor& rows, float alpha) {
  move_rows(*this, rows, moves_to(indices, shape_, rows.shape_), {alpha, 1});
  return *this;
}

ShardedTensor& ShardedTensor::scatter_add(Indices indices, const Tensor& rows, float alpha) {
  const std::vector<RowMove> moves = moves_to(indices, shape_, rows.shape());
  move_rows(*this, Pieces::view(rows), moves, {alpha, 1});
  return *this;
}

}  // namespace convolt
