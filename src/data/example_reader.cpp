#include "data/example_reader.hpp"

#include <cstring>

#include "core/parallel.hpp"
#include "core/tensor_type.hpp"
#include "data/fit.hpp"
#include "data/originals.hpp"
#include "formats/file.hpp"
#include "formats/image/decode.hpp"

namespace convolt {

ExampleReader::ExampleReader(const Examples& examples)
    : examples_(examples), inputs_(examples.inputs) {
  const Shape& shape = inputs_.shape();
  if (shape.empty() || (!examples.is_streamed() && shape[0] != examples.size())) {
    fail(ErrorCode::invalid_argument, "there are {} labels for inputs of shape {}", examples.size(),
         to_string(shape));
  }
  if (examples.originals && examples.originals->size() != examples.size()) {
    fail(ErrorCode::invalid_argument,
         "there are {} labels for {} original images; reset 'originals' when you change examples",
         examples.size(), examples.originals->size());
  }
  row_bytes_ = element_count(without_batch(shape)) * size_of(inputs_.dtype());
}

void ExampleReader::read(std::int64_t index, void* target) const {
  if (!examples_.is_streamed()) {
    std::memcpy(target, static_cast<const std::byte*>(inputs_.data()) + index * row_bytes_,
                row_bytes_);
    return;
  }
  const Originals& originals = *examples_.originals;
  const auto fit = [&](ImageView image) {
    fit_image(image, size_of_images(inputs_), originals.fit, target);
  };
  if (originals.files.empty()) return fit(image_at(originals.images, index));
  parse_file(originals.files[index],
             [&](std::string_view bytes) { fit(decode_image(bytes).view()); });
}

Tensor Examples::read(std::int64_t first, std::int64_t count) const {
  if (!is_streamed()) return inputs.rows(first, count);
  if (first < 0 || count < 0 || count > size() - first) {
    fail(ErrorCode::invalid_argument, "can't take {} of {} examples from number {} on", count,
         size(), first);
  }
  const ExampleReader reader(*this);
  Tensor batch = make_image_batch(count, size_of_images(inputs));
  run_tasks(count, [&](std::int64_t i) { reader.read(first + i, batch.rows(i, 1).data()); });
  return batch;
}

}  // namespace convolt
