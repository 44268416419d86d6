# MobileNetV2 (Sandler et al., 2018), with the parameter names of torchvision's.
input: [3, 224, 224]
classes: 1000

blocks:
  conv_unit:
    params: {channels, kernel: 1, stride: 1, groups: 1}
    layers:
      - conv: {channels: channels, kernel: kernel, stride: stride, padding: (kernel - 1) / 2,
               groups: groups, bias: false}
      - batch_norm
      - relu6

  branch:
    params: {in, hidden, out, stride}
    layers:
      - conv_unit: {if: hidden > in, channels: hidden}
      - conv_unit: {channels: hidden, kernel: 3, stride: stride, groups: hidden}
      - conv: {channels: out, kernel: 1, bias: false}
      - batch_norm

  inverted_residual:
    params: {out, in: out, expand: 6, stride: 1}
    layers:
      - branch: {name: conv, in: in, hidden: expand * in, out: out, stride: stride}
      - add: {if: in == out, from: [conv, input]}

  trunk:
    layers:
      - conv_unit: {channels: 32, kernel: 3, stride: 2}
      - inverted_residual: {in: 32, out: 16, expand: 1}
      - inverted_residual: {repeat: 2, out: 24, first: {in: 16, stride: 2}}
      - inverted_residual: {repeat: 3, out: 32, first: {in: 24, stride: 2}}
      - inverted_residual: {repeat: 4, out: 64, first: {in: 32, stride: 2}}
      - inverted_residual: {repeat: 3, out: 96, first: {in: 64}}
      - inverted_residual: {repeat: 3, out: 160, first: {in: 96, stride: 2}}
      - inverted_residual: {in: 160, out: 320}
      - conv_unit: {channels: 1280}

layers:
  - trunk: {name: features}
  - global_avg_pool
  - flatten
  - dropout: {name: classifier.0, p: 0.2}
  - linear: {name: classifier.1, features: classes}

data: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}

train:
  epochs: 150
  batch: 256
  lr: 0.05
  momentum: 0.9
  weight_decay: 4e-5
  schedule: cosine
  warmup: 0.03
  augment: {flip: true, shift: 16}
