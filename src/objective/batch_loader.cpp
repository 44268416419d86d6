#include "objective/batch_loader.hpp"

#include "ops/input/batch_slice.hpp"
#include "ops/nn/table.hpp"
#include "ops/tensor/concat.hpp"

namespace convolt {
namespace {

bool augments(const LoadSettings& settings) {
  return settings.flip || settings.shift > 0 || settings.cutout > 0;
}

ValueId with_blue_first(Graph& graph, ValueId images) {
  Node split{&split_op, SplitSettings{1, {1, 1, 1}}, {images}};
  graph.infer_outputs(split);
  Node concat{&concat_op, ConcatSettings{1}, {split.outputs.rbegin(), split.outputs.rend()}};
  graph.infer_outputs(concat);
  graph.nodes.insert(graph.nodes.end(), {split, concat});
  return concat.output();
}

}  // namespace

ValueIds BatchLoader::inputs(const Module& module, const Types& examples, DType dtype) {
  count_ = examples[0].shape[0];
  const int64_t batch = gather_.value_or(count_ * settings_.views);
  ValueIds values;
  for (const Port& port : module.inputs) {
    const TensorType& type = examples[values.size()];
    const ValueId given = graph_.bound(binding::input(values.size()), type);
    values.push_back(graph_.add_value(module.input_type(port, batch, dtype)));
    Node& node = add_load(port.index_count > 0 ? load_indices_op : load_batch_op, settings_, given,
                          values.back(), Segment::forward);
    if (!is_pixel(type.dtype)) continue;
    node.set_input(LoadBatch::normalization,
                   graph_.bound(binding::normalization, {DType::f32, {2, type.shape[1]}}));
    if (port.colours == Colours::bgr) values.back() = with_blue_first(graph_, values.back());
  }
  return values;
}

ValueId BatchLoader::labels(const std::string& field) {
  const ValueId all = graph_.bound(field, {DType::i32, {count_}});
  if (!gather_) return all;
  // The kernel that gathers the first input takes them along.
  const ValueId batch = graph_.add_value({DType::i32, {*gather_}});
  graph_.nodes.front().set_input(LoadBatch::labels, all);
  graph_.nodes.front().set_output(LoadBatch::batch_labels, batch);
  return batch;
}

ValueId BatchLoader::values(const std::string& field, const TensorType& like,
                            const LoadSettings& changes) {
  const TensorType all{DType::f32, with_batch(count_, without_batch(like.shape)),
                       Layout::channels_first};
  const ValueId batch = graph_.add_value(like.with(DType::f32));
  LoadSettings settings = changes;
  settings.window = settings_.window;
  add_load(load_batch_op, settings, graph_.bound(field, all), batch, Segment::loss);
  return batch;
}

Node& BatchLoader::add_load(const OpDef& op, const LoadSettings& settings, ValueId examples,
                            ValueId batch, Segment segment) {
  Node node{&op, {settings, BatchSlice{}}, {examples}, {batch}, segment};
  const bool is_random = augments(settings) && settings.views == 1;
  if (is_random || gather_) node.set_input(LoadBatch::state, state_of(graph_));
  if (gather_)
    node.set_input(LoadBatch::order, graph_.bound(binding::order, {DType::i32, {count_}}));
  return graph_.nodes.emplace_back(std::move(node));
}

LoadSettings changes_of_maps(const Module& module, LoadSettings changes, const KeyPlaces& places) {
  const Shape input = module.shape(module.inputs[0].value);
  const Shape output = module.shape(module.outputs[0].value);
  if (changes.is_cropped) {
    places.refuse("train.augment.resized_crop",
                  "'resized_crop' can't crop targets that are maps; leave it out");
  }
  if ((changes.flip || changes.shift > 0) && without_batch(output) != without_batch(input)) {
    places.refuse(
        "train.augment",
        "'flip' and 'shift' move targets that are maps with their images, so both need the same "
        "height and width, but the input is {} and the output {}",
        to_string(input), to_string(output));
  }
  changes.cutout = 0;
  return changes;
}

void check_augmentation(const Module& module, const LoadSettings& settings, const std::string& key,
                        const KeyPlaces& places) {
  if (!augments(settings)) return;
  const Shape input = module.shape(module.inputs[0].value);
  if (input.size() != 3) {
    places.refuse(key, "'{}' needs images, channels x height x width, but the input is {}", key,
                  to_string(input));
  }
  if (settings.shift >= std::min(input[1], input[2])) {
    places.refuse(key + ".shift", "'{}.shift' is {}; expected less than both sides of the input {}",
                  key, settings.shift, to_string(input));
  }
}

}  // namespace convolt
