# MobileNetV3-Small (Howard et al., 2019), with the parameter names of timm's mobilenetv3_small_100.
input: [3, 224, 224]
classes: 1000

blocks:
  squeeze_excite:
    params: {channels, squeezed}
    layers:
      - global_avg_pool
      - conv: {name: conv_reduce, channels: squeezed, kernel: 1}
      - relu
      - conv: {name: conv_expand, channels: channels, kernel: 1}
      - hardsigmoid: {name: gate}
      - mul: {from: [input, gate]}

  separable:
    layers:
      - conv: {name: conv_dw, channels: 16, kernel: 3, stride: 2, padding: 1, groups: 16, bias: false}
      - batch_norm: {name: bn1}
      - relu
      - squeeze_excite: {name: se, channels: 16, squeezed: 8}
      - conv: {name: conv_pw, channels: 16, kernel: 1, bias: false}
      - batch_norm: {name: bn2}

  # The early blocks, which squeeze nothing, have relu in the place of hardswish.
  inverted_residual:
    params: {hidden, out, squeezed: 0, stride: 1, skip: true, kernel: 5}
    layers:
      - conv: {name: conv_pw, channels: hidden, kernel: 1, bias: false}
      - batch_norm: {name: bn1}
      - relu: {if: squeezed == 0}
      - hardswish: {if: squeezed > 0}
      - conv: {name: conv_dw, channels: hidden, kernel: kernel, stride: stride,
               padding: (kernel - 1) / 2, groups: hidden, bias: false}
      - batch_norm: {name: bn2}
      - relu: {if: squeezed == 0}
      - hardswish: {if: squeezed > 0}
      - squeeze_excite: {name: se, if: squeezed > 0, channels: hidden, squeezed: squeezed}
      - conv: {name: conv_pwl, channels: out, kernel: 1, bias: false}
      - batch_norm: {name: bn3}
      - add: {if: skip, from: [bn3, input]}

layers:
  - conv: {name: conv_stem, channels: 16, kernel: 3, stride: 2, padding: 1, bias: false}
  - batch_norm: {name: bn1}
  - hardswish
  - separable: {name: blocks.0.0}
  - inverted_residual: {name: blocks.1, repeat: 2, hidden: 88, out: 24, kernel: 3,
                        first: {hidden: 72, stride: 2, skip: false}}
  - inverted_residual: {name: blocks.2, repeat: 3, hidden: 240, squeezed: 64, out: 40,
                        first: {hidden: 96, squeezed: 24, stride: 2, skip: false}}
  - inverted_residual: {name: blocks.3, repeat: 2, hidden: 144, squeezed: 40, out: 48,
                        first: {hidden: 120, squeezed: 32, skip: false}}
  - inverted_residual: {name: blocks.4, repeat: 3, hidden: 576, squeezed: 144, out: 96,
                        first: {hidden: 288, squeezed: 72, stride: 2, skip: false}}
  - conv: {name: blocks.5.0.conv, channels: 576, kernel: 1, bias: false}
  - batch_norm: {name: blocks.5.0.bn1}
  - hardswish
  - global_avg_pool
  - conv: {name: conv_head, channels: 1024, kernel: 1}
  - hardswish
  - flatten
  - linear: {name: classifier, features: classes}

data: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], crop: 0.875}

train:
  epochs: 150
  batch: 256
  optimizer: adamw
  lr: 1e-3
  weight_decay: 0.05
  groups: {kind: [bias, norm_weight, norm_bias], weight_decay: 0}
  schedule: cosine
  warmup: 0.05
  label_smoothing: 0.1
  augment: {flip: true, resized_crop: [0.08, 1]}
