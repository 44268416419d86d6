#include "ops/layers.hpp"

#include "ops/loss/nce.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/batch_norm.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/conv_transpose.hpp"
#include "ops/nn/dropout.hpp"
#include "ops/nn/group_norm.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/pool.hpp"
#include "ops/nn/softmax.hpp"
#include "ops/nn/upsample.hpp"
#include "ops/tensor/join.hpp"
#include "ops/tensor/multiply.hpp"
#include "ops/tensor/pixel_shuffle.hpp"
#include "ops/tensor/rearrange.hpp"
#include "ops/tensor/scale.hpp"

namespace convolt {

const std::vector<LayerDef>& layer_defs() {
  static const std::vector<LayerDef> table = [] {
    std::vector<LayerDef> all;
    for (const auto family :
         {conv_layers, linear_layers, pool_layers, batch_norm_layers, activation_layers,
          softmax_layers, dropout_layers, rearrange_layers, join_layers, scale_layers,
          multiply_layers, conv_transpose_layers, upsample_layers, pixel_shuffle_layers,
          group_norm_layers, embedding_layers, nce_layers}) {
      for (LayerDef& def : family()) all.push_back(std::move(def));
    }
    return all;
  }();
  return table;
}

const LayerDef* find_layer_def(std::string_view name) {
  for (const LayerDef& def : layer_defs()) {
    if (def.name == name) return &def;
  }
  return nullptr;
}

}  // namespace convolt
