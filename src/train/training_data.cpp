#include "train/training_data.hpp"

#include <algorithm>
#include <cstring>

#include "core/internals.hpp"
#include "data/class_order.hpp"
#include "data/measure_range.hpp"
#include "data/originals.hpp"
#include "session/network_state.hpp"

namespace convolt {

void describe_by_data(Network& network, const Dataset& data) {
  Model model = network.model();
  if (provenance_of(model).file.empty()) return;
  if (model.class_names() != data.classes && model.class_count() == std::ssize(data.classes)) {
    if (have_same_names(model.class_names(), data.classes)) {
      fail(
          ErrorCode::invalid_argument,
          "the weights have the data's classes in another order; call Model::follow_weights before "
          "the data is read");
    }
    if (!model.class_names().empty()) model.set_class_names(data.classes);
  }
  if (const Originals* originals = data.train.originals.get()) {
    model.set_crop(originals->fit.crop)
        .set_background(originals->fit.background)
        .set_interpolation(originals->fit.interpolation)
        .set_tile(originals->fit.tile);
  }
  if (!is_pixel(data.train.inputs.dtype())) model.normalization() = {};
  Internals::state(network).describe_as(std::move(model));
}

void remember_training(Network& network, const Dataset& data, TrainingRecord record) {
  NetworkState& state = Internals::state(network);
  Model model = network.model();
  Provenance provenance{.classes = model.class_names(),
                        .pixels_from_floats = data.pixels_from_floats};
  if (state.module().inputs[0].index_count == 0) provenance.inputs = measure_range(data.train);
  provenance.record = std::move(record);
  set_provenance(model, std::move(provenance));
  state.describe_as(std::move(model));
}

void initialize_from_sample(Network& network, const Examples& examples) {
  const auto parameter = [&](const std::string& name) { return network.parameter(name); };
  for (const auto& [name, values] :
       Internals::state(network).objective().initial_values(examples, parameter))
    network.set_parameter(name, values);
  if (Internals::state(network).session.weights().awaiting_data().empty()) return;
  constexpr int64_t enough_values = 3 << 19;
  constexpr int64_t fewest_examples = 64;
  const Tensor first = examples.read(0, 1);
  const int64_t count =
      std::min(examples.size(), std::max(fewest_examples, enough_values / first.size()));
  Tensor sample(with_batch(count, without_batch(first.shape())), first.dtype(), first.layout());
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(sample.rows(i, 1).data(), examples.read(i * examples.size() / count, 1).data(),
                first.bytes());
  }
  network.initialize_from(sample);
}

}  // namespace convolt
