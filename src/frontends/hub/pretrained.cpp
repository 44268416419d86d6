#include "frontends/hub/pretrained.hpp"

#include <algorithm>
#include <cmath>

#include "core/convert.hpp"
#include "core/text.hpp"
#include "formats/file.hpp"
#include "ops/tensor/resample.hpp"

namespace convolt {
namespace {

/// `to` × `from`: an antialiased bicubic resize, as timm uses for position embeddings.
std::vector<double> resize_matrix(int64_t from, int64_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  std::vector<double> matrix(to * from);
  for (int64_t place = 0; place < to; ++place) {
    const std::span row = std::span(matrix).subspan(place * from, from);
    double sum = 0;
    for (int64_t source = 0; source < from; ++source) {
      const double distance = std::abs(source + 0.5 - (place + 0.5) * step) / std::max(step, 1.0);
      sum += row[source] = distance < 2 ? cubic_weight(distance, -0.5) : 0;
    }
    for (double& weight : row) weight /= sum;
  }
  return matrix;
}

struct Grid {
  int64_t height = 0;
  int64_t width = 0;

  int64_t size() const { return height * width; }
  bool operator==(const Grid&) const = default;
};

/// The one of so many patches whose proportions are closest to the image's.
Grid grid_of(int64_t patches, const Shape& image) {
  const auto distortion = [&](Grid grid) {
    return std::abs(std::log(1.0 * grid.height * image[2] / grid.width / image[1]));
  };
  Grid best{1, patches};
  for (int64_t height = 2; height <= patches; ++height) {
    const Grid grid{height, patches / height};
    if (grid.size() == patches && distortion(grid) < distortion(best)) best = grid;
  }
  return best;
}

/// `stored` is 1 × tokens × channels, of which the last tokens make the grid `from`.
Tensor resized_embedding(const Tensor& stored, Grid from, Grid to) {
  const int64_t channels = stored.shape()[2];
  const int64_t before = stored.size() - from.size() * channels;
  const Tensor old = stored.to(DType::f32);
  Tensor result({1, before / channels + to.size(), channels});
  std::copy_n(old.values().begin(), before, result.values().begin());
  const std::vector<double> down = resize_matrix(from.height, to.height);
  const std::vector<double> across = resize_matrix(from.width, to.width);
  for (int64_t i = 0; i < to.size(); ++i) {
    for (int64_t j = 0; j < from.size(); ++j) {
      const auto weight = static_cast<float>(down[i / to.width * from.height + j / from.width] *
                                             across[i % to.width * from.width + j % from.width]);
      const float* source = &old.values()[before + j * channels];
      float* target = &result.values()[before + i * channels];
      for (int64_t c = 0; c < channels && weight != 0; ++c) target[c] += weight * source[c];
    }
  }
  return result;
}

/// That of the last image before this layer: the patches that became its tokens.
Shape grid_before(const Module& module, const ModuleLayer& layer) {
  ValueId value = layer.inputs[0];
  while (module.graph.type(value).rank() != 4 && module.producer(value) != nullptr)
    value = module.producer(value)->input();
  return module.shape(value);
}

/// Empty if the tensor doesn't fit.
std::function<Tensor()> adapted(const Module& module, const ParameterDef& def, const Tensor& stored,
                                const Shape& trained_input) {
  const Shape& shape = def.type.shape;
  if (!is_floating(stored.dtype()) || stored.shape().size() != shape.size()) return {};
  Shape other = shape;
  if (shape.size() > 2) other[1] = stored.shape()[1];
  if (stored.shape() != other) return {};
  const ModuleLayer& layer = module.layer(def.layer);
  const Shape image = layer.type == "position_embedding" ? grid_before(module, layer) : Shape();
  if (image.size() == 3 && trained_input.size() == 3 && image[1] * image[2] <= shape[1]) {
    const Grid to{image[1], image[2]};
    const int64_t patches = other[1] - (shape[1] - to.size());
    if (patches < 1) return {};
    if (const Grid from = grid_of(patches, trained_input); from != to)
      return [=] { return resized_embedding(stored, from, to); };
  }
  if (other == shape) return [stored] { return stored; };
  if (layer.inputs[0] == module.inputs[0].value && shape[1] == 1 && other[1] == 3)
    return [stored, shape] { return summed_over_colours(stored, shape); };
  return {};
}

}  // namespace

Tensor summed_over_colours(const Tensor& colour, const Shape& shape) {
  const Tensor from = colour.to(DType::f32);
  Tensor grey(shape);
  const int64_t taps = grey.size() / shape[0];
  for (int64_t i = 0; i < from.size(); ++i) {
    grey.values()[i / (3 * taps) * taps + i % taps] += from.values()[i];
  }
  return grey;
}

Pretrained::Pretrained(const std::filesystem::path& file, Shape input)
    : file_(file), input_(std::move(input)), archive_(read_safetensors(file)) {
  for (const auto& [name, values] : archive_.tensors) {
    if (is_floating(values.dtype()) && find_not_finite(values.to(DType::f32)))
      reject_path(file, "{} holds NaN or an infinity", printable(name));
  }
}

Pretrained Pretrained::part(const std::set<std::string>& names) const {
  Pretrained result = *this;
  result.is_part_ = true;
  std::erase_if(result.archive_.tensors,
                [&](const auto& tensor) { return !names.contains(tensor.first); });
  return result;
}

void Pretrained::attach(Module& module, bool resets_head) const {
  const std::string head = !is_part_ && module.head() != nullptr ? module.head()->name : "";
  std::map<std::string, Tensor> unused = archive_.tensors;
  std::vector<std::string> misfits;
  for (ParameterDef& def : module.parameters) {
    const auto stored = unused.extract(def.name);
    def.stored = stored ? adapted(module, def, stored.mapped(), input_) : nullptr;
    if (def.stored || (is_part_ && !stored)) continue;
    resets_head = resets_head || def.layer == head;
    if (def.layer != head) misfits.push_back(def.name);
  }
  for (const auto& [name, values] : unused) {
    if (!name.ends_with("num_batches_tracked")) misfits.push_back(printable(name));
  }
  if (!misfits.empty()) {
    reject_path(
        file_,
        "it doesn't fit the model's layers; these are missing, unexpected or of another shape: {}",
        list_names(misfits, 8));
  }
  for (ParameterDef& def : module.parameters) {
    if (!resets_head || def.layer != head) continue;
    // A random head's first gradients would be noise, and spoil the features.
    def.stored = nullptr;
    def.low = def.high = 0;
  }
}

}  // namespace convolt
