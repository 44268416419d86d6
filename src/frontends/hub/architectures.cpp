#include "frontends/hub/architectures.hpp"

#include <array>
#include <functional>
#include <map>

#include "core/installation.hpp"
#include "core/text.hpp"
#include "formats/bytes.hpp"
#include "formats/text_encoding.hpp"
#include "frontends/hub/inverted_residuals.hpp"

namespace convolt {
namespace {

using Depths = std::array<int, 4>;
using Assignments = std::vector<std::string>;

/// Never a file of that name in the current folder.
Model shipped(const char* name, const Assignments& changes) {
  return Model::load(shipped_models() / fmt::format("{}.yaml", name)).set(changes);
}

Model resnet(const char* kin, const Depths& depths) {
  Assignments changes;
  for (const int depth : depths)
    changes.push_back(fmt::format("layers.layer{}.repeat={}", changes.size() + 1, depth));
  return shipped(kin, changes);
}

/// The smallest ones have convolutions in the place of linear layers.
Model convnext(int width, const Depths& depths) {
  Assignments changes{fmt::format("layers.stem.0.channels={}", width)};
  for (int stage = 0; stage < 4; ++stage) {
    changes.push_back(fmt::format("layers.stages.{}.width={}", stage, width << stage));
    changes.push_back(fmt::format("layers.stages.{}.depth={}", stage, depths[stage]));
  }
  if (width < 96) {
    changes.emplace_back(
        "blocks.block.layers.mlp.fc1={conv: {name: mlp.fc1, channels: 4 * width, kernel: 1}}");
    changes.emplace_back(
        "blocks.block.layers.mlp.fc2={conv: {name: mlp.fc2, channels: width, kernel: 1}}");
  }
  return shipped("convnext", changes);
}

Model vit(int width, int depth, int patch) {
  return shipped("vit", {fmt::format("layers.patch_embed.proj.channels={}", width),
                         fmt::format("layers.patch_embed.proj.kernel={}", patch),
                         fmt::format("layers.patch_embed.proj.stride={}", patch),
                         fmt::format("layers.tokens.shape=[{}, -1]", width),
                         fmt::format("layers.blocks.repeat={}", depth),
                         fmt::format("layers.blocks.width={}", width),
                         fmt::format("layers.blocks.heads={}", width / 64)});
}

struct KnownModel {
  std::function<Model()> make;
  const char* pooling = "avg";
};

std::map<std::string, KnownModel> architectures() {
  std::map<std::string, KnownModel> all;
  const auto add = [&](const std::string& name, auto make, auto... arguments) {
    return &(all[name] = {[=] { return make(arguments...); }});
  };
  add("resnet18", resnet, "resnet18", Depths{2, 2, 2, 2});
  add("resnet34", resnet, "resnet18", Depths{3, 4, 6, 3});
  add("resnet26", resnet, "resnet50", Depths{2, 2, 2, 2});
  add("resnet50", resnet, "resnet50", Depths{3, 4, 6, 3});
  add("resnet101", resnet, "resnet50", Depths{3, 4, 23, 3});
  add("resnet152", resnet, "resnet50", Depths{3, 8, 36, 3});
  for (const int width : {50, 75, 100, 140})
    add(fmt::format("mobilenetv2_{:03}", width), mobilenet_v2, width / 100.0);
  for (const int width : {50, 75, 100})
    add(fmt::format("mobilenetv3_small_{:03}", width), mobilenet_v3_small, width / 100.0);
  for (const int width : {75, 100})
    add(fmt::format("mobilenetv3_large_{:03}", width), mobilenet_v3_large, width / 100.0);
  for (int i = 0; const auto& [width, depth] :
                  {std::pair{1.0, 1.0}, {1.0, 1.1}, {1.1, 1.2}, {1.2, 1.4}, {1.4, 1.8}})
    add(fmt::format("efficientnet_b{}", i++), efficientnet, width, depth);
  add("convnext_atto", convnext, 40, Depths{2, 2, 6, 2});
  add("convnext_femto", convnext, 48, Depths{2, 2, 6, 2});
  add("convnext_pico", convnext, 64, Depths{2, 2, 6, 2});
  add("convnext_nano", convnext, 80, Depths{2, 2, 8, 2});
  add("convnext_tiny", convnext, 96, Depths{3, 3, 9, 3});
  for (const auto& [size, width] : {std::pair{"small", 96}, {"base", 128}, {"large", 192}})
    add(fmt::format("convnext_{}", size), convnext, width, Depths{3, 3, 27, 3});
  for (const auto& [size, width] :
       {std::pair{"tiny", 192}, {"small", 384}, {"base", 768}, {"large", 1024}}) {
    const int depth = width == 1024 ? 24 : 12;
    for (const int patch : {16, 32}) {
      for (const int side : {224, 384}) {
        if (patch == 32 && width == 192) continue;
        add(fmt::format("vit_{}_patch{}_{}", size, patch, side), vit, width, depth, patch)
            ->pooling = "token";
      }
    }
    if (depth == 12)
      add(fmt::format("deit_{}_patch16_224", size), vit, width, depth, 16)->pooling = "token";
  }
  return all;
}

}  // namespace

Model timm_architecture(const std::string& name, const std::string& pooling) {
  const std::map<std::string, KnownModel> all = architectures();
  const auto found = all.find(name);
  constexpr const char* way_out =
      "To use it, export it to ONNX with PyTorch, and give that file as the model";
  if (found == all.end()) {
    std::vector<std::string> names;
    names.reserve(all.size());
    for (const auto& entry : all) names.push_back(entry.first);
    reject("Convolt doesn't know the architecture '{}'. {}. The known ones are {}", printable(name),
           way_out, list_names(names, names.size()));
  }
  if (!pooling.empty() && pooling != found->second.pooling)
    reject("its 'global_pool' is '{}', which isn't supported. {}", printable(pooling), way_out);
  return found->second.make();
}

}  // namespace convolt
