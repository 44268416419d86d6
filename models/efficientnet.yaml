# EfficientNet-B0 (Tan and Le, 2019), with the parameter names of timm's efficientnet_b0.
input: [3, 224, 224]
classes: 1000

blocks:
  squeeze_excite:
    params: {channels, squeezed}
    layers:
      - global_avg_pool
      - conv: {name: conv_reduce, channels: squeezed, kernel: 1}
      - silu
      - conv: {name: conv_expand, channels: channels, kernel: 1}
      - sigmoid: {name: gate}
      - mul: {from: [input, gate]}

  separable:
    params: {in, out}
    layers:
      - conv: {name: conv_dw, channels: in, kernel: 3, padding: 1, groups: in, bias: false}
      - batch_norm: {name: bn1}
      - silu
      - squeeze_excite: {name: se, channels: in, squeezed: in / 4}
      - conv: {name: conv_pw, channels: out, kernel: 1, bias: false}
      - batch_norm: {name: bn2}

  inverted_residual:
    params: {out, kernel, in: out, stride: 1, drop: 0}
    layers:
      - conv: {name: conv_pw, channels: 6 * in, kernel: 1, bias: false}
      - batch_norm: {name: bn1}
      - silu
      - conv: {name: conv_dw, channels: 6 * in, kernel: kernel, stride: stride,
               padding: (kernel - 1) / 2, groups: 6 * in, bias: false}
      - batch_norm: {name: bn2}
      - silu
      - squeeze_excite: {name: se, channels: 6 * in, squeezed: in / 4}
      - conv: {name: conv_pwl, channels: out, kernel: 1, bias: false}
      - batch_norm: {name: bn3}
      - drop_path: {name: branch, if: in == out, p: drop}
      - add: {if: in == out, from: [branch, input]}

layers:
  - conv: {name: conv_stem, channels: 32, kernel: 3, stride: 2, padding: 1, bias: false}
  - batch_norm: {name: bn1}
  - silu
  - separable: {name: blocks.0.0, in: 32, out: 16}
  - inverted_residual: {name: blocks.1, repeat: 2, out: 24, kernel: 3, first: {in: 16, stride: 2}}
  - inverted_residual: {name: blocks.2, repeat: 2, out: 40, kernel: 5, first: {in: 24, stride: 2}}
  - inverted_residual: {name: blocks.3, repeat: 3, out: 80, kernel: 3, first: {in: 40, stride: 2}}
  - inverted_residual: {name: blocks.4, repeat: 3, out: 112, kernel: 5, first: {in: 80}}
  - inverted_residual: {name: blocks.5, repeat: 4, out: 192, kernel: 5, first: {in: 112, stride: 2}}
  - inverted_residual: {name: blocks.6.0, in: 192, out: 320, kernel: 3}
  - conv: {name: conv_head, channels: 1280, kernel: 1, bias: false}
  - batch_norm: {name: bn2}
  - silu
  - global_avg_pool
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
