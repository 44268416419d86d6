#include "data/rows.hpp"

#include <cstring>

#include "core/pages.hpp"
#include "core/tensor_type.hpp"
#include "data/originals.hpp"

namespace convolt {
namespace {

Tensor with_rows(std::int64_t count, const Tensor& like) {
  return Tensor(with_batch(count, without_batch(like.shape())), like.dtype(), like.layout());
}

Tensor gather(Tensor all, const Indices& indices, SourceUse use) {
  if (all.empty()) return all;
  const std::size_t row_bytes = all.bytes() / all.shape()[0];
  const auto* source = static_cast<const std::byte*>(all.data());
  Tensor rows = use == SourceUse::consume ? all.rows(0, std::ssize(indices))
                                          : with_rows(std::ssize(indices), all);
  auto* target = static_cast<std::byte*>(rows.data());
  for (const std::int64_t index : indices) {
    std::memmove(target, source + index * row_bytes, row_bytes);
    target += row_bytes;
  }
  if (use == SourceUse::consume) discard_pages(target, all.bytes() - rows.bytes());
  return rows;
}

template <class T>
std::vector<T> gather(const std::vector<T>& all, const Indices& indices) {
  std::vector<T> chosen;
  chosen.reserve(indices.size());
  for (const std::int64_t index : indices) chosen.push_back(all[index]);
  return chosen;
}

Examples select(const Examples& examples, const Indices& indices, SourceUse use) {
  if (indices.empty()) return {};
  Examples selection{.inputs = gather(examples.inputs, indices, use),
                     .labels = gather(examples.labels, indices),
                     .memory_budget = examples.memory_budget,
                     .targets = gather(examples.targets, indices, use)};
  if (const Originals* originals = examples.originals.get()) {
    const auto chosen = std::make_shared<Originals>();
    chosen->files = gather(originals->files, indices);
    chosen->facts = gather(originals->facts, indices);
    chosen->fit = originals->fit;
    if (!originals->masks.empty()) chosen->masks = gather(originals->masks, indices);
    if (!originals->boxes.empty()) chosen->boxes = gather(originals->boxes, indices);
    chosen->category_ids = originals->category_ids;
    chosen->coding = originals->coding;
    selection.originals = chosen;
  }
  return selection;
}

}  // namespace

Examples copy_rows(const Examples& examples, const Indices& indices) {
  return select(examples, indices, SourceUse::keep);
}

Examples keep_rows(Examples examples, const Indices& indices) {
  if (std::ssize(indices) == examples.size()) return examples;
  return select(examples, indices, SourceUse::consume);
}

void for_each_piece(const Tensor& source,
                    const std::function<void(const Tensor&, std::int64_t)>& visit) {
  constexpr std::int64_t piece_bytes = 4 << 20;
  const std::int64_t count = source.shape()[0];
  const std::int64_t pieces = static_cast<std::int64_t>(source.bytes()) / piece_bytes + 1;
  const std::int64_t step = std::max<std::int64_t>(count / pieces, 1);
  for (std::int64_t first = 0; first < count; first += step) {
    visit(source.rows(first, std::min(step, count - first)), first);
  }
}

Tensor convert_rows(const Tensor& source, SourceUse use,
                    const std::function<Tensor(const Tensor&)>& convert) {
  const Tensor sample = convert(source.rows(0, 1));
  if (sample.data() == source.data()) return convert(source);
  Tensor result = with_rows(source.shape()[0], sample);
  for_each_piece(source, [&](const Tensor& piece, std::int64_t first) {
    const Tensor converted = convert(piece);
    std::memcpy(result.rows(first, 1).data(), converted.data(), converted.bytes());
    if (use == SourceUse::consume) discard_pages(piece.data(), piece.bytes());
  });
  return result;
}

}  // namespace convolt
