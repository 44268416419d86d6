#include "objective/batch_loader.hpp"

#include "ops/input/batch_slice.hpp"
#include "ops/input/mosaic.hpp"
#include "ops/nn/table.hpp"
#include "ops/tensor/concat.hpp"
#include "ops/tensor/rearrange.hpp"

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

/// The kernels that load a batch take no floats of 16 bits.
ValueId widened(Graph& graph, ValueId examples) {
  const TensorType type = graph.type(examples);
  if (type.dtype != DType::f16 && type.dtype != DType::bf16) return examples;
  const ValueId floats = graph.add_value(type.with(DType::f32));
  graph.nodes.push_back({&convert_op, {}, {examples}, {floats}});
  return floats;
}

Shape image_input(const Module& module, const std::string& key, const KeyPlaces& places) {
  Shape input = module.shape(module.inputs[0].value);
  if (input.size() != 3) {
    places.refuse(key, "'{}' needs images, channels x height x width, but the input is {}", key,
                  to_string(input));
  }
  return input;
}

}  // namespace

ValueIds BatchLoader::inputs(const Module& module, const Types& examples, DType dtype) {
  count_ = examples[0].shape[0];
  batch_ = gather_.value_or(count_ * settings_.views);
  ValueIds values;
  for (const Port& port : module.inputs) {
    const TensorType& type = examples[values.size()];
    const ValueId given = widened(graph_, graph_.bound(binding::input(values.size()), type));
    if (values.empty()) images_ = given;
    values.push_back(graph_.add_value(module.input_type(port, batch_, dtype)));
    Node& node = warp_settings_.box_rows > 0 ? add_mosaics(values.back())
                 : warp_settings_ != WarpSettings()
                     ? add_warp(Warped::image, given, values.back(), Segment::forward)
                     : add_load(port.index_count > 0 ? load_indices_op : load_batch_op, settings_,
                                given, values.back(), Segment::forward);
    if (!is_pixel(type.dtype)) continue;
    node.set_input(LoadBatch::normalization,
                   graph_.bound(binding::normalization, {DType::f32, {2, type.shape[1]}}));
    if (port.colours == Colours::bgr) values.back() = with_blue_first(graph_, values.back());
  }
  return values;
}

bool BatchLoader::moves() const {
  const WarpSettings& warps = warp_settings_;
  return settings_.flip || settings_.shift > 0 || warps.vertical_flip || warps.rotate > 0 ||
         warps.min_scale != 1 || warps.max_scale != 1 || warps.cutmix > 0;
}

ValueId BatchLoader::labels(const std::string& field) {
  const ValueId all = graph_.bound(field, {DType::i32, {count_}});
  if (!gather_) return all;
  // The kernel that picks the first input takes them along.
  const ValueId batch = graph_.add_value({DType::i32, {*gather_}});
  graph_.nodes.front().set_input(LoadBatch::labels, all);
  graph_.nodes.front().set_output(LoadBatch::batch_labels, batch);
  return batch;
}

ValueId BatchLoader::follow(const std::string& field, Warped kind, DType dtype, const Shape& stored,
                            const Shape& shape) {
  const ValueId all =
      graph_.bound(field, {dtype, with_batch(count_, stored), Layout::channels_first});
  const ValueId batch = graph_.add_value({DType::f32, with_batch(batch_, shape)});
  const bool is_plain = kind != Warped::one_hot && dtype != DType::u16 && stored == shape;
  const bool stays = is_plain && !mixes() && (kind == Warped::row || !moves());
  stays ? add_load(load_batch_op, {.window = settings_.window}, all, batch, Segment::loss)
        : add_warp(kind, all, batch, Segment::loss);
  return batch;
}

ValueId BatchLoader::all_boxes(int rows) {
  return graph_.bound(binding::labels, {DType::f32, {count_, int64_t{rows} * BoxRow::floats}});
}

ValueId BatchLoader::boxes(int rows) {
  const ValueId all = all_boxes(rows);
  if (warp_settings_.box_rows == 0) return all;
  const int64_t runs = mixes() ? mosaic_tiles : 1;
  const ValueId moved = graph_.add_value({DType::f32, {batch_, runs * graph_.type(all).shape[1]}});
  graph_.nodes.push_back({&move_boxes_op, {}, {all, warps_}, {moved}, Segment::loss});
  return moved;
}

Node& BatchLoader::add_mosaics(ValueId batch) {
  const ValueId rows = all_boxes(warp_settings_.box_rows);
  const ValueId state = state_of(graph_);
  warps_ =
      graph_.add_value({DType::f32, {batch_, mosaic_tiles * sizeof(MosaicTile) / sizeof(float)}});
  Node& draw = add_load(draw_mosaics_op, settings_, images_, warps_, Segment::forward);
  draw.attrs.set(warp_settings_);
  draw.set_input(LoadBatch::state, state);
  draw.set_input(LoadBatch::labels, rows);
  return graph_.nodes.emplace_back(
      Node{&paint_mosaics_op, warp_settings_, {images_, no_value, warps_}, {batch}});
}

void BatchLoader::draw_warps(Segment segment) {
  warps_ = graph_.add_value({DType::f32, {batch_, sizeof(Warp) / sizeof(float)}});
  Node& node = add_load(draw_warps_op, settings_, images_, warps_, segment);
  node.attrs.set(warp_settings_);
  node.set_input(LoadBatch::state, state_of(graph_));
}

Node& BatchLoader::add_warp(Warped kind, ValueId examples, ValueId batch, Segment segment) {
  if (warps_ == no_value) draw_warps(segment);
  const TensorType images = graph_.type(images_);
  const auto height = static_cast<int>(images.rank() == 4 ? images.shape[2] : 1);
  Node& node = add_load(apply_warps_op, settings_, examples, batch, segment);
  node.attrs.set(warp_settings_)
      .set(WarpedField{kind, height, static_cast<int>(images.extents().positions / height)});
  node.set_input(ApplyWarps::warps, warps_);
  return node;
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

void check_augmentation(const Module& module, const LoadSettings& settings, const std::string& key,
                        const KeyPlaces& places) {
  if (!augments(settings)) return;
  const Shape input = image_input(module, key, places);
  if (settings.shift >= std::min(input[1], input[2])) {
    places.refuse(key + ".shift", "'{}.shift' is {}; expected less than both sides of the input {}",
                  key, settings.shift, to_string(input));
  }
}

void check_augmentation(const Module& module, const Augmentation& augment, DType examples,
                        const KeyPlaces& places) {
  check_augmentation(module, LoadSettings::of(augment), "train.augment", places);
  const WarpSettings warps = WarpSettings::of(augment);
  if (warps != WarpSettings()) image_input(module, "train.augment", places);
  if (warps.changes_colors() && !is_pixel(examples)) {
    places.refuse("train.augment.color",
                  "'color' needs pixels, but the examples are floats; leave it out, or add "
                  "--floats pixels if they are pixels from 0 to 1");
  }
}

}  // namespace convolt
