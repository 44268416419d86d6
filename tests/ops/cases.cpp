#include "ops/cases.hpp"

#include <fmt/core.h>

namespace convolt::test {
namespace {

using Cases = std::vector<Case>;

const std::vector<std::string> activations{
    "relu", "relu6", "leaky_relu: {slope: 0.2}", "elu: {alpha: 0.7}", "tanh", "sigmoid",
    "gelu", "silu"};

std::string kind_of(const std::string& layer) { return layer.substr(0, layer.find(':')); }

Cases activation_cases() {
  Cases cases;
  for (const std::string& layer : activations) {
    const std::string kind = kind_of(layer);
    cases.push_back({kind, {3, 16, 9, 7}, layer});
    cases.push_back({kind + "_special", {3, 5, 7}, layer, Values::special});
    cases.push_back({"linear_" + kind, {5, 24}, "linear: {features: 16}, " + layer});
    cases.push_back({"norm_" + kind, {4, 16, 5, 5}, "batch_norm, " + layer});
  }
  cases.push_back({"relu6_clipped", {2, 8, 3}, "relu6", Values::offset});
  cases.push_back({"falling_leaky_relu", {2, 8, 3}, "leaky_relu: {slope: -0.5}"});
  return cases;
}

Cases conv_cases() {
  const auto conv = [](const char* keys, const char* more = "") {
    return fmt::format("conv: {{{}}}{}", keys, more);
  };
  return {
      {"conv_3x3", {3, 16, 9, 11}, conv("channels: 24, kernel: 3, padding: 1", ", relu")},
      {"conv_5x5", {4, 32, 12, 12}, conv("channels: 32, kernel: 5, padding: 2")},
      {"conv_wide", {2, 64, 6, 6}, conv("channels: 64, kernel: 3, padding: 1, bias: false")},
      {"conv_1x1", {4, 32, 7, 5}, conv("channels: 40, kernel: 1", ", relu6")},
      {"conv_1x1_of_pixels", {5, 3, 23, 19}, conv("channels: 24, kernel: 1", ", relu")},
      {"conv_1x1_strided", {2, 16, 9, 9}, conv("channels: 32, kernel: 1, stride: 2")},
      {"conv_1x1_strided_narrow", {4, 4, 32, 32}, conv("channels: 8, kernel: 1, stride: 2")},
      {"conv_odd", {1, 5, 13, 8}, conv("channels: 7, kernel: [5, 2]", ", tanh")},
      {"conv_first", {3, 3, 20, 37}, conv("channels: 32, kernel: 3, padding: 1", ", relu")},
      {"conv_first_even", {5, 3, 18, 18}, conv("channels: 24, kernel: 2", ", gelu")},
      {"conv_first_grey", {2, 1, 28, 28}, conv("channels: 16, kernel: 5, padding: 2")},
      {"conv_stem", {2, 3, 45, 70}, conv("channels: 64, kernel: 7, stride: 2, padding: 3")},
      {"conv_stem_small", {3, 4, 33, 40}, conv("channels: 40, kernel: 3, stride: 2, padding: 1")},
      {"conv_nan", {2, 16, 12, 12}, conv("channels: 64, kernel: 3", ", relu"), Values::special},
      {"conv_mostly_padding",
       {2, 19, 9, 13},
       conv("channels: 70, kernel: 3, dilation: [10, 5], stride: [1, 2], padding: [10, 5]")},
      {"conv_dilated", {2, 8, 12, 12}, conv("channels: 8, kernel: 3, dilation: 2, padding: 2")},
      {"conv_same", {2, 8, 8, 9}, conv("channels: 8, kernel: 4, stride: 2, padding: same")},
      {"conv_uneven", {2, 3, 7, 7}, conv("channels: 8, kernel: 3, padding: [[0, 2], [1, 0]]")},
      {"conv_overpadded", {2, 4, 3, 3}, conv("channels: 8, kernel: 2, padding: 3")},
      {"conv_skipping", {2, 4, 12, 12}, conv("channels: 8, kernel: 2, stride: 3")},
      {"conv_groups", {2, 12, 7, 7}, conv("channels: 18, kernel: 3, groups: 3")},
      {"conv_multiplier", {2, 8, 7, 7}, conv("channels: 16, kernel: 3, groups: 8")},
      {"conv_1d", {3, 6, 31}, conv("channels: 8, kernel: 5, stride: 2, padding: [[1, 2]]")},
      {"conv_3d", {2, 4, 5, 6, 7}, conv("channels: 8, kernel: 3, stride: [1, 2, 1], padding: 1")},
      {"conv_one_pixel", {3, 8, 3, 3}, conv("channels: 1, kernel: 3")},
      {"depthwise", {3, 48, 13, 15}, conv("channels: 48, kernel: 3, padding: 1, groups: 48")},
      {"depthwise_strided",
       {3, 24, 14, 17},
       conv("channels: 24, kernel: 3, stride: 2, padding: 1, groups: 24", ", relu6")},
      {"depthwise_same",
       {2, 8, 10, 10},
       conv("channels: 8, kernel: 3, stride: 2, padding: same, groups: 8")},
      {"depthwise_tall", {2, 4, 41, 5}, conv("channels: 4, kernel: 3, groups: 4", ", silu")},
      {"depthwise_tall_strided",
       {2, 4, 75, 6},
       conv("channels: 4, kernel: 3, stride: 2, groups: 4")},
      {"conv_many_tiles",
       {700, 8, 4, 4},
       conv("channels: 8, kernel: 3, bias: false", ", batch_norm")},
      {"conv_144", {2, 24, 9, 9}, conv("channels: 144, kernel: 1, bias: false", ", batch_norm")},
      {"conv_from_72", {2, 72, 6, 6}, conv("channels: 16, kernel: 2")},
      {"conv_1x1_nan", {2, 8, 12, 12}, conv("channels: 64, kernel: 1", ", relu"), Values::special},
      {"depthwise_5x5", {2, 16, 9, 9}, conv("channels: 16, kernel: 5, padding: 2, groups: 16")},
      {"depthwise_7x7", {2, 24, 15, 9}, conv("channels: 24, kernel: 7, padding: 3, groups: 24")},
      {"depthwise_5x5_strided",
       {2, 20, 13, 18},
       conv("channels: 20, kernel: 5, stride: 2, padding: 2, groups: 20", ", silu")},
      {"depthwise_13_wide",
       {2, 9, 35, 30},
       conv("channels: 9, kernel: [2, 13], stride: [3, 1], padding: [[3, 0], [2, 9]], groups: 9")},
      {"depthwise_skipping",
       {2, 8, 7, 9},
       conv("channels: 8, kernel: [4, 1], stride: 2, groups: 8")},
      {"depthwise_1d",
       {3, 17, 45},
       conv("channels: 17, kernel: 4, stride: 2, padding: [[5, 0]], groups: 17", ", tanh")},
      {"conv_patches", {2, 3, 33, 48}, conv("channels: 40, kernel: 16, stride: 16")},
      {"conv_1x1_silu", {3, 40, 9, 9}, conv("channels: 136, kernel: 1", ", silu")},
      {"conv_64_to_32", {2, 64, 19, 35}, conv("channels: 32, kernel: 3, padding: 1")},
      {"conv_32_to_64", {2, 32, 19, 35}, conv("channels: 64, kernel: 3, padding: 1")},
      {"depthwise_odd", {2, 5, 6, 6}, conv("channels: 5, kernel: 3, groups: 5")},
  };
}

/// Coarse values, so that every product is exact and each back end finds the same winners.
Cases conv_pool_cases() {
  const auto pair = [](const char* name, Shape input, const char* conv, const char* between,
                       const char* pool = "kernel: 2", Values values = Values::coarse) {
    return Case{name, std::move(input),
                fmt::format("conv: {{{}}}, {}max_pool: {{{}}}", conv, between, pool), values};
  };
  return {
      pair("pooled_first", {3, 3, 32, 32}, "channels: 32, kernel: 3, padding: 1", "relu, "),
      pair("pooled_odd_side", {2, 24, 15, 39}, "channels: 64, kernel: 3, padding: 1", ""),
      pair("pooled_24", {2, 8, 9, 9}, "channels: 24, kernel: 3, bias: false", "relu6, "),
      pair("pooled_96", {2, 3, 21, 21}, "channels: 96, kernel: 3, stride: 2", "relu, "),
      pair("pooled_general", {2, 4, 9, 11},
           "channels: 4, kernel: [3, 2], groups: 2, dilation: [2, 1], stride: [1, 2], padding: [2, "
           "0]",
           "relu, ", "kernel: [3, 2], stride: [2, 1], padding: [1, 0]"),
      {"pooled_average",
       {2, 4, 9, 11},
       "conv: {channels: 4, kernel: 3}, relu, avg_pool: {kernel: 2}"},
      pair("pooled_tanh", {1, 3, 14, 14}, "channels: 6, kernel: 5", "tanh, "),
      pair("pooled_gelu", {2, 8, 6, 6}, "channels: 8, kernel: 3", "gelu, "),
      pair("pooled_ceil", {2, 8, 9, 9}, "channels: 8, kernel: 3", "relu, ",
           "kernel: 2, ceil: true"),
      pair("pooled_3x3", {2, 8, 11, 11}, "channels: 16, kernel: 3", "relu, ",
           "kernel: 3, stride: 2"),
      pair("pooled_nan", {2, 1, 12, 12}, "channels: 16, kernel: 1", "relu, ", "kernel: 2",
           Values::special),
      pair("pooled_ignoring_nan", {2, 1, 12, 12}, "channels: 16, kernel: 1", "",
           "kernel: 2, nan: ignore", Values::special),
  };
}

/// Sizes that cross the blocks of the CPU's kernels: several panels, runs of depth, blocks of rows.
Cases blocking_cases() {
  const auto conv = [](int channels, const char* more = "") {
    return fmt::format("conv: {{channels: {}, kernel: 3, padding: 1, name: a}}{}", channels, more);
  };
  const auto pooled = [](const char* name, const Shape& input, const std::string& layers) {
    return Case{.name = name, .input = input, .layers = layers, .float32_only = true};
  };
  return {
      {"conv_panels", {1, 70, 7, 6}, conv(131, ", elu")},
      {"conv_ragged_tiles", {3, 17, 30, 26}, conv(19)},
      {"conv_unpadded", {2, 20, 10, 13}, "conv: {channels: 16, kernel: 3}"},
      {"conv_3x3_overpadded",
       {2, 16, 2, 3},
       "conv: {channels: 16, kernel: 3, padding: [[3, 0], [1, 4]]}"},
      {"conv_1x1_long", {2, 128, 15, 14}, "conv: {channels: 128, kernel: 1}"},
      {"conv_1x1_deep", {1, 1100, 3, 3}, "conv: {channels: 90, kernel: 1}, relu"},
      {"conv_residual", {2, 24, 9, 9}, conv(24, ", add: {from: [a, input]}, relu")},
      {"conv_few_filters",
       {2, 3, 23, 41},
       "conv: {channels: 2, kernel: [3, 4], stride: [1, 2], padding: 2}, relu6"},
      {"conv_few_filters_nan", {2, 3, 9, 12}, conv(2), Values::special},
      {"conv_few_filters_residual", {2, 2, 9, 9}, conv(2, ", add: {from: [a, input]}, silu")},
      pooled("pooled_few_filters", {2, 1, 37, 21}, conv(1, ", relu, max_pool: {kernel: 2}")),
      {"conv_residual_narrow", {2, 5, 9, 9}, conv(5, ", add: {from: [a, input]}, tanh")},
      {"depthwise_residual",
       {2, 20, 40, 30},
       "conv: {channels: 20, kernel: 3, padding: 2, dilation: 2, groups: 20, name: a}, "
       "add: {from: [a, input]}, silu"},
      {"depthwise_3x3_residual",
       {2, 20, 5, 4},
       "conv: {channels: 20, kernel: 3, padding: 1, groups: 20, name: a}, "
       "add: {from: [a, input]}, silu"},
      {"depthwise_overpadded",
       {2, 8, 2, 1},
       "conv: {channels: 8, kernel: 3, padding: [[3, 0], [4, 3]], groups: 8}"},
      {"depthwise_3d",
       {2, 6, 4, 5, 6},
       "conv: {channels: 6, kernel: 2, stride: [1, 3, 2], groups: 6}"},
      pooled("pooled_panels", {3, 18, 11, 13}, conv(70, ", relu, max_pool: {kernel: 2}")),
      pooled("pooled_wide", {1, 16, 6, 60}, conv(16, ", max_pool: {kernel: 2}, tanh")),
      pooled("pooled_narrow", {2, 3, 37, 21}, conv(6, ", tanh, max_pool: {kernel: 2}")),
      pooled("pooled_overlapping", {2, 16, 9, 9},
             conv(16, ", relu, max_pool: {kernel: 3, stride: 2}")),
      {"linear_thin", {4, 70}, "linear: {features: 37}, relu"},
      {"linear_in_blocks", {531, 67}, "linear: {features: 203}"},
  };
}

/// The libraries have other kernels for each shape of product, and for each thing fused with it.
Cases overflow_cases() {
  struct Product {
    const char* name;
    Shape input;
    const char* layer;
    bool keeps_shape;
  };
  const std::vector<Product> products{
      {"narrow", {3, 3, 9, 12}, "conv: {channels: 3, kernel: 3, padding: 1", true},
      {"wide", {3, 64, 8, 8}, "conv: {channels: 64, kernel: 3, padding: 1", true},
      {"1x1", {3, 32, 8, 8}, "conv: {channels: 32, kernel: 1", true},
      {"grouped", {3, 16, 8, 8}, "conv: {channels: 16, kernel: 3, padding: 1, groups: 4", true},
      {"depthwise", {3, 32, 8, 8}, "conv: {channels: 32, kernel: 3, padding: 1, groups: 32", true},
      {"stem", {3, 3, 20, 20}, "conv: {channels: 32, kernel: 7, stride: 2, padding: 3", false},
      {"strided", {3, 16, 12, 12}, "conv: {channels: 32, kernel: 3, stride: 2, padding: 1", false},
      {"linear", {24, 64}, "linear: {features: 64", true},
  };
  Cases cases;
  for (const Product& product : products) {
    const auto add = [&](const char* name, const char* rest) {
      cases.push_back({fmt::format("overflow_{}_{}", product.name, name), product.input,
                       fmt::format("{}{}", product.layer, rest), Values::overflowed});
    };
    add("bias", "}");
    add("relu", "}, relu");
    add("sums", ", bias: false}, batch_norm");
    if (product.keeps_shape) add("residual", ", name: a}, add: {from: [a, input]}");
  }
  return cases;
}

Cases linear_cases() {
  return {
      {"linear_single", {1, 400}, "linear: {features: 120}, tanh"},
      {"linear_odd", {7, 13}, "linear: {features: 5}"},
      {"linear_wide", {40, 256}, "linear: {features: 72, bias: false}"},
      {"linear_head", {130, 64}, "linear: {features: 10}"},
      {"linear_one", {3, 1}, "linear: {features: 1}"},
      {"linear_norm", {6, 16}, "linear: {features: 8, bias: false}, batch_norm, relu"},
      {"flatten_in_pieces", {2, 130, 13, 11}, "flatten"},
      {"flatten", {3, 40, 5, 7}, "flatten, linear: {features: 8}"},
  };
}

Cases pool_cases() {
  const std::vector<std::pair<std::string, std::string>> windows{
      {"2x2", "kernel: 2"},
      {"3x3_stride_2", "kernel: 3, stride: 2, padding: 1"},
      {"2x2_stride_1", "kernel: 2, stride: 1, padding: 1"},
      {"3x3_stride_1", "kernel: 3, stride: 1"},
      {"ceil", "kernel: [3, 2], stride: 2, padding: 1, ceil: true"},
      {"skipping", "kernel: 2, stride: 3"},
      {"uneven", "kernel: 4, stride: 2, padding: [[0, 3], [2, 1]]"}};
  Cases cases{
      {"max_dilated", {2, 8, 11, 9}, "max_pool: {kernel: 3, stride: 2, dilation: 2, padding: 2}"},
      {"max_1d", {2, 8, 17}, "max_pool: {kernel: 3, stride: 2}", Values::coarse},
      {"max_3d", {2, 8, 5, 6, 7}, "max_pool: {kernel: 2, padding: 1}", Values::coarse},
      {"avg_3d", {2, 3, 5, 6, 7}, "avg_pool: {kernel: 3, stride: 2, padding: 1}"},
      {"avg_uncounted", {2, 8, 7, 7}, "avg_pool: {kernel: 3, padding: 1, count_padding: false}"},
      {"global_avg", {3, 72, 7, 7}, "global_avg_pool"},
      {"global_max_special", {2, 43, 5, 7}, "global_max_pool", Values::special},
      {"global_max", {2, 8, 17, 17}, "global_max_pool", Values::coarse}};
  for (const auto& [name, keys] : windows) {
    for (const int channels : {3, 16}) {
      const Shape input{2, channels, 11, 14};
      const auto add = [&, &name = name, &keys = keys](const char* title, const char* layer,
                                                       const char* more, Values values) {
        cases.push_back({fmt::format("{}_{}_of_{}", title, name, channels), input,
                         fmt::format("{}: {{{}{}}}", layer, keys, more), values});
      };
      add("max", "max_pool", "", Values::special);
      add("max_ignoring_nan", "max_pool", ", nan: ignore", Values::special);
      add("avg", "avg_pool", "", Values::smooth);
    }
  }
  return cases;
}

Cases norm_cases() {
  const std::string residual =
      "conv: {channels: {0}, kernel: 1, bias: false, name: a}, batch_norm: {name: b}, "
      "add: {from: [input, b]}";
  const auto block = [&](int channels, const std::string& more) {
    std::string text = residual;
    return text.replace(text.find("{0}"), 3, std::to_string(channels)) + more;
  };
  return {
      {"norm_odd", {3, 5, 7, 3}, "batch_norm: {momentum: 0.3, eps: 1e-3}"},
      {"norm_tall", {9, 24, 33, 31}, "batch_norm, relu"},
      {"norm_wide", {3, 2120, 2, 2}, "batch_norm, relu6"},
      // With two rows the true dx is 0 but for eps, and rounding would be all that is compared.
      {"norm_features", {3, 8}, "batch_norm"},
      {"norm_offset", {16, 8, 9, 9}, "batch_norm", Values::offset},
      {"norm_after_conv",
       {4, 64, 8, 8},
       "conv: {channels: 64, kernel: 3, padding: 1, bias: false}, batch_norm, relu"},
      {"norm_after_depthwise",
       {4, 32, 9, 9},
       "conv: {channels: 32, kernel: 3, padding: 1, groups: 32, bias: false}, batch_norm, relu6"},
      {"norm_after_stem",
       {2, 3, 30, 30},
       "conv: {channels: 32, kernel: 3, stride: 2, bias: false}, batch_norm, relu, "
       "max_pool: {kernel: 3, stride: 2, padding: 1}"},
      {"norm_residual", {3, 16, 6, 5}, block(16, "")},
      {"norm_residual_relu", {3, 16, 6, 5}, block(16, ", relu")},
      {"norm_residual_odd", {3, 7, 6, 5}, block(7, ", relu")},
      {"norm_residual_tanh", {3, 8, 6, 5}, block(8, ", tanh")},
      {"norm_read_twice",
       {3, 16, 6, 5},
       block(16,
             ", relu: {name: c}, conv: {channels: 16, kernel: 1, name: d}, add: {from: [c, d]}")},
  };
}

Cases other_cases() {
  return {
      {"add", {2, 5, 3, 3}, "tanh: {name: a}, add: {from: [input, a]}, relu"},
      {"concat", {2, 8, 3, 5}, "tanh: {name: a}, concat: {from: [a, input, a]}"},
      {"concat_odd",
       {2, 3, 3, 5},
       "conv: {channels: 8, kernel: 1, name: a}, concat: {from: [input, a]}"},
      {"concat_half_packs", {2, 4, 9, 37}, "tanh: {name: a}, concat: {from: [a, input, a]}"},
      {"concat_pairs", {2, 6, 9, 37}, "tanh: {name: a}, concat: {from: [input, a]}"},
      {"concat_many",
       {2, 6, 5, 9},
       "tanh: {name: a}, conv: {channels: 3, kernel: 1, name: b}, "
       "concat: {from: [a, input, b, a, b, input, a]}"},
      {"concat_rows", {2, 3, 2, 5}, "tanh: {name: a}, concat: {from: [a, input], axis: -2}"},
      {"split", {2, 13, 3, 2}, "split: {name: s, sizes: [4, 5, 4]}, mul: {from: [s.0, s.2]}"},
      {"split_columns",
       {2, 3, 2, 6},
       "split: {name: s, parts: 2, axis: 3}, mul: {from: [s.1, s.0]}"},
      {"reshape", {2, 6, 2, 5}, "reshape: {shape: [4, -1]}, conv: {channels: 2, kernel: 2}"},
      {"permute", {2, 3, 4, 5}, "permute: {order: [0, 3, 1, 2]}, conv: {channels: 2, kernel: 2}"},
      {"shared",
       {3, 4, 5, 5},
       "conv: {name: a, channels: 4, kernel: 2}, tanh, batch_norm: {name: b}, conv: {share: a, "
       "channels: 4, kernel: 2}, tanh, batch_norm: {share: b}"},
      {"mul", {2, 8, 3, 5}, "tanh: {name: a}, mul: {from: [a, input]}"},
      {"mul_by_channel",
       {3, 8, 9, 7},
       "global_avg_pool, flatten: {name: a}, mul: {from: [input, a]}"},
      {"mul_both_ways",
       {2, 3, 4, 5, 2},
       "conv: {channels: 1, kernel: 1, name: a}, global_max_pool: {from: input, name: b}, mul: "
       "{from: [a, b]}"},
      {"transposed",
       {2, 16, 5, 6},
       "conv_transpose: {channels: 8, kernel: 4, stride: 2, padding: 1}"},
      {"transposed_1d",
       {2, 4, 7},
       "conv_transpose: {channels: 6, kernel: 3, stride: 3, groups: 2, dilation: 2, "
       "output_padding: 1}"},
      {"transposed_same",
       {2, 8, 4, 4},
       "conv_transpose: {channels: 8, kernel: 3, stride: 2, padding: same, bias: false}"},
      {"upsample", {2, 8, 3, 5}, "upsample: {scale: [2, 3]}", Values::special},
      {"upsample_linear", {2, 3, 4, 5}, "upsample: {scale: [3, 2], mode: linear}"},
      {"pixel_shuffle", {2, 18, 3, 5}, "pixel_shuffle: {scale: 3}", Values::special},
      {"pixel_shuffle_packs", {2, 64, 3, 5}, "pixel_shuffle"},
      {"pixel_shuffle_by_4", {2, 144, 3, 2}, "pixel_shuffle: {scale: 4}"},
      {"pixel_shuffle_to_grey", {3, 4, 2, 1}, "pixel_shuffle"},
      {"upsample_3d", {2, 8, 2, 1, 3}, "upsample: {scale: [2, 4, 1], mode: linear}"},
      {"group_norm", {3, 12, 31, 29}, "group_norm: {groups: 4}"},
      {"group_norm_single", {1, 16, 5}, "group_norm: {groups: 2}"},
      {"softmax_odd", {300, 7}, "log_softmax"},
      {"softmax_uneven", {5, 333}, "softmax"},
      {"softmax_huge", {2, 70000}, "softmax"},
      {"softmax_special", {90, 8}, "softmax", Values::special},
      {"dropout", {5, 24, 7, 3}, "dropout: {p: 0.3}"},
      {"dropout_odd", {5, 13}, "dropout", Values::special},
      {"dropout_all", {2, 8}, "dropout: {p: 1}"},
      {"softmax_short", {70, 10}, "softmax"},
      {"softmax_long", {3, 5000}, "log_softmax"},
      {"softmax_longer", {2, 9000}, "softmax"},
      {"softmax_offset", {3, 1000}, "softmax", Values::offset},
      {"softmax_channels", {2, 5, 4, 3}, "log_softmax"},
      {"softmax_width", {2, 5, 4, 9}, "softmax: {axis: -1}"},
      {"softmax_rows", {3, 8, 19, 3}, "log_softmax: {axis: 2}"},
      {"softmax_rows_special", {3, 4, 5, 2}, "softmax: {axis: 2}", Values::special},
      {"softmax_196", {9, 196}, "softmax"},
      {"softmax_batch", {6, 5, 4}, "softmax: {axis: 0}"},
      {"scale", {3, 8, 5}, "scale: {factor: -0.3}"},
      {"scale_odd", {3, 7}, "scale: {factor: 1 / 256}", Values::special},
  };
}

/// Sizes that cross the tiles of the CPU and the blocks of a GPU.
Cases formula_cases() {
  const std::string excite =
      "tanh: {name: a}, global_avg_pool, sigmoid: {name: b}, mul: {from: [a, b]}, ";
  return {
      {"hardswish", {3, 16, 9, 7}, "scale: {factor: 4.9}, hardswish"},
      {"hardswish_special", {3, 5, 7}, "hardswish", Values::special},
      {"hardsigmoid", {5, 3, 41, 7}, "scale: {factor: 4.9}, hardsigmoid"},
      {"mish", {3, 5, 7}, "scale: {factor: 30}, mish"},
      {"mish_special", {3, 5, 7}, "mish", Values::special},
      {"gelu_tanh", {2, 8, 33}, "scale: {factor: 5}, gelu: {approximate: tanh}"},
      {"prelu", {3, 6, 20, 11}, "prelu"},
      {"prelu_by_channel", {3, 16, 5}, "prelu: {per_channel: true}"},
      {"prelu_one_channel", {3, 1, 50}, "prelu"},
      {"layer_norm", {3, 96, 7, 5}, "layer_norm"},
      {"layer_norm_odd", {70, 11}, "layer_norm: {eps: 0.01}"},
      {"layer_norm_long", {2, 2600, 2}, "layer_norm"},
      {"layer_norm_offset", {2, 64, 3}, "layer_norm", Values::offset},
      {"layer_norm_tall", {9, 8, 90, 41}, "layer_norm"},
      {"layer_norm_residual",
       {2, 24, 13},
       "layer_scale: {name: a}, add: {name: b, from: [a, input]}, layer_norm: {name: c}, add: "
       "{from: [b, c]}"},
      {"layer_norm_three_packs",
       {3, 168, 5, 3},
       "layer_scale: {name: a}, add: {from: [a, input]}, layer_norm, global_avg_pool"},
      {"layer_scale", {4, 520, 3}, "layer_scale"},
      {"excite", {3, 24, 9, 7}, excite + "silu"},
      {"excite_many", {60, 8, 3, 3}, excite + "relu"},
      {"excite_by_position",
       {2, 12, 6, 5},
       "conv: {channels: 1, kernel: 1}, sigmoid: {name: a}, mul: {from: [input, a]}, gelu"},
      {"excite_by_line",
       {2, 4, 6, 5},
       "avg_pool: {kernel: [1, 5], name: a}, mul: {name: b, from: [input, a]}, avg_pool: {kernel: "
       "[6, 1], name: c}, mul: {from: [b, c]}"},
      {"drop_path", {9, 8, 5}, "drop_path: {name: a, p: 0.4}, add: {from: [a, input]}"},
      {"tokens", {5, 24, 100}, "class_token, position_embedding"},
      {"token_grid",
       {2, 4, 2, 3},
       "reshape: {shape: [4, 6]}, class_token: {name: a}, token_grid: {from: [a, input]}"},
      {"detect", {2, 7, 6, 4}, "max_pool: {name: a, kernel: 2}, detect: {from: [input, a]}"},
      {"first_token", {3, 8, 4}, "tanh, first_token"},
  };
}

Cases sequence_cases() {
  return {
      {"linear_by_position", {2, 24, 5, 3}, "linear: {features: 40, per_position: true}, gelu"},
      {"linear_by_few_positions", {1, 9, 3}, "linear: {features: 5, per_position: true}, relu"},
      {"attention", {2, 32, 17}, "attention: {heads: 2}"},
      {"attention_odd", {3, 9, 2, 3}, "attention: {heads: 3, qkv_bias: false}"},
      {"attention_long", {1, 40, 151}, "attention: {heads: 1}"},
      {"attention_shallow", {3, 24, 65}, "attention: {heads: 3}"},
      {"attention_one_token", {2, 8, 1}, "attention: {heads: 2}"},
  };
}

Cases resample_cases() {
  return {
      {"pad", {2, 8, 3, 4}, "pad: {padding: [[2, 0], [1, 3]], value: -2}", Values::special},
      {"pad_reflect", {2, 3, 4, 3}, "pad: {padding: 2, mode: reflect}"},
      {"pad_replicate", {2, 8, 2, 1, 3}, "pad: {padding: [1, 3, 0], mode: replicate}"},
      {"resize_nearest", {2, 8, 7, 3}, "resize: {size: [3, 8]}", Values::special},
      {"resize_linear", {2, 3, 9}, "resize: {scale: 0.7, mode: linear}"},
      {"resize_corners",
       {2, 16, 3, 4},
       "resize: {size: [7, 1], mode: linear, align_corners: true}"},
      {"resize_like",
       {2, 3, 7, 5},
       "avg_pool: {name: a, kernel: 2}, resize_like: {from: [a, input], mode: linear}"},
      {"resize_odd_channels", {2, 21, 5, 3}, "resize: {size: [37, 16], mode: linear}"},
      {"resize_odd_nearest", {3, 3, 4, 4}, "resize: {size: [9, 8]}", Values::special},
      {"resize_far", {3, 40, 3, 9}, "resize: {size: [70, 37], mode: linear}"},
      {"resize_far_down", {2, 5, 19, 24}, "resize: {size: [4, 3], mode: cubic}"},
      {"resize_cubic", {2, 5, 4, 6}, "resize: {size: [9, 5], mode: cubic}"},
  };
}

Cases large_cases() {
  const std::string pooled = "avg_pool: {kernel: 8}, flatten, linear: {features: 10}";
  Cases cases{
      {"few_rows_deep", {1, 264, 15, 14}, "conv: {channels: 106, kernel: 3, padding: 1}, relu"},
      {"few_rows_wide",
       {1, 200, 29, 27},
       "conv: {channels: 200, kernel: 1, name: a}, add: {from: [a, input]}, gelu"},
      {"flatten_large", {23, 67, 19, 21}, "flatten"},
      {"resize_cubic_wide", {2, 48, 7, 300}, "resize: {scale: 1.2, mode: cubic}"},
      {"resize_many", {9, 3, 40, 50}, "resize: {size: [99, 101], mode: linear}"},
      // In these three, a thread has several rows, or several pixels of a row.
      {"step_augmented_large",
       {44, 3, 150, 141},
       pooled,
       Values::smooth,
       "augment: {flip: true, shift: 9, cutout: 40}"},
      {"step_warped_large",
       {1400, 3, 13, 37},
       pooled,
       Values::smooth,
       "augment: {flip: true, scale: [1, 1.5], cutout: 4, color: 0.3, cutmix: 1}"},
      {"step_mosaic_large",
       {9, 3, 2048, 48},
       "avg_pool: {kernel: 8}, conv: {name: a, channels: 7, kernel: 1}, "
       "avg_pool: {name: b, kernel: 2}, detect: {from: [a, b]}",
       Values::smooth,
       "augment: {mosaic: 0.7, flip: true, scale: [0.6, 1.5], color: 0.3}"}};
  for (Case& c : cases) c.gpu_only = true;
  return cases;
}

Cases step_cases() {
  const std::string head = "flatten, linear: {features: 10}";
  // The gradient of a bias before batch norm is nothing but rounding noise.
  const std::string net =
      "conv: {channels: 8, kernel: 3, bias: false}, batch_norm, relu, "
      "conv: {channels: 4, kernel: 1}, " +
      head;
  const std::string dense = "linear: {features: 24, bias: false}, batch_norm, relu, " + head;
  const auto step = [](const char* name, Shape input, std::string layers, const char* train) {
    return Case{name, std::move(input), std::move(layers), Values::smooth, train};
  };
  return {
      step("step_adamw", {6, 16}, dense,
           "optimizer: adamw, betas: [0.8, 0.99], weight_decay: 0.1, schedule: linear"),
      step("step_muon", {6, 16}, dense,
           "momentum: 0.6, nesterov: true, weight_decay: 0.1, groups: {optimizer: muon}"),
      step("step_muon_tall", {4, 7}, "linear: {features: 21}, tanh, linear: {features: 8}",
           "momentum: 0.9, groups: {optimizer: muon}"),
      step("step_muon_large", {2, 22000}, "linear: {features: 24}",
           "clip_norm: 0.5, groups: {optimizer: muon}"),
      step("step_clipped", {6, 16}, dense, "momentum: 0.9, clip_norm: 1, loss_scale: 4"),
      step("step_unclipped", {4, 8}, head, "optimizer: adamw, clip_norm: 1000"),
      step("step_gathering", {6, 16}, dense,
           "accumulate: 3, clip_norm: 1, groups: [{kind: linear, optimizer: muon}, "
           "{kind: bias, optimizer: adamw}]"),
      step("step_gathered", {6, 16}, dense, "accumulate: 2, clip_norm: 1, momentum: 0.9"),
      step("step_groups", {6, 16}, dense,
           "lr: 0.1, groups: [{match: ['0', 1.weight], frozen: true}, "
           "{kind: bias, lr: 0.3, schedule: linear, epochs: 2}]"),
      step("step_class_weights", {300, 8}, head,
           "label_smoothing: 0.1, class_weights: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]"),
      step("step_nce", {97, 136}, "nce: {features: 300, samples: 40, z: 2}",
           "momentum: 0.9, weight_decay: 0.1, clip_norm: 0.1"),
      step("step_nce_by_row", {131, 93}, "nce: {features: 300, samples: 92, shared: false}",
           "optimizer: adamw, loss_scale: 4"),
      step("step_mse", {5, 3, 12, 11}, "conv: {channels: 5, kernel: 3}", "loss: mse"),
      step("step_bce", {7, 8}, "linear: {features: 3}, scale: {factor: 20}, sigmoid", "loss: bce"),
      step("step_averaged", {6, 16}, dense, "momentum: 0.9, ema: 0.9"),
      step("step_warped", {6, 3, 9, 12}, head,
           "augment: {flip: true, vertical_flip: true, rotate: 30, scale: [0.7, 1.5], shift: 1, "
           "cutout: 3, color: {brightness: 0.3, contrast: 0.3, saturation: 0.3, hue: 0.1}}"),
      step("step_mixup", {5, 1, 7, 6}, head, "label_smoothing: 0.1, augment: {mixup: 1}"),
      step("step_cutmix_maps", {4, 5, 8, 8}, "conv: {channels: 2, kernel: 1}",
           "loss: mse, augment: {cutmix: 1, rotate: 10}"),
      step("step_dice", {3, 3, 12, 11}, "conv: {channels: 4, kernel: 1}",
           "dice: 0.5, class_weights: [1, 2, 3, 4], augment: {flip: true, scale: [1, 2]}"),
      step(
          "step_mosaic", {5, 3, 16, 24},
          "conv: {name: a, channels: 7, kernel: 4, stride: 4}, avg_pool: {name: b, kernel: 2}, "
          "detect: {from: [a, b]}",
          "augment: {mosaic: 0.7, flip: true, vertical_flip: true, scale: [0.6, 1.5], color: 0.3}"),
      step("step_views", {6, 3, 9, 7}, head,
           "augment: {flip: alternate}, test_augment: {flip: true, shift: 1}"),
      {"step_plain", {5, 3, 6, 6}, head, Values::smooth, "lr: 0.1"},
      {"step_many_classes",
       {300, 8},
       "linear: {features: 1000}",
       Values::smooth,
       "label_smoothing: 0.1, schedule: step, milestones: [1]"},
      {"step_augmented",
       {6, 3, 9, 12},
       net,
       Values::smooth,
       "momentum: 0.9, nesterov: true, weight_decay: 0.01, schedule: cosine, warmup: 0.1, "
       "augment: {flip: true, shift: 2, cutout: 3}"},
      {"step_grey",
       {6, 1, 8, 8},
       net,
       Values::smooth,
       "momentum: 0.5, schedule: linear, loss_scale: {grow_every: 1}, augment: {flip: true}"},
      {"step_recomputed", {6, 3, 8, 8}, net, Values::smooth, "recompute: true"},
      {"step_overflow",
       {4, 16},
       "linear: {features: 4, bias: false}, batch_norm",
       Values::special,
       "momentum: 0.9, loss_scale: {initial: 8}"},
  };
}

}  // namespace

const std::vector<Case>& cases() {
  static const Cases all = [] {
    Cases joined;
    for (const Cases& family :
         {activation_cases(), conv_cases(), conv_pool_cases(), blocking_cases(), overflow_cases(),
          linear_cases(), pool_cases(), norm_cases(), other_cases(), formula_cases(),
          sequence_cases(), resample_cases(), large_cases(), step_cases()}) {
      joined.insert(joined.end(), family.begin(), family.end());
    }
    return joined;
  }();
  return all;
}

}  // namespace convolt::test
