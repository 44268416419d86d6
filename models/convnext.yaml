# ConvNeXt-Tiny (Liu et al., 2022), with the parameter names of timm's convnext_tiny.
input: [3, 224, 224]
classes: 1000

blocks:
  block:
    params: {width, drop: 0}
    layers:
      - conv: {name: conv_dw, channels: width, kernel: 7, padding: 3, groups: width}
      - layer_norm: {name: norm, eps: 1e-6}
      - linear: {name: mlp.fc1, features: 4 * width, per_position: true}
      - gelu
      - linear: {name: mlp.fc2, features: width, per_position: true}
      - layer_scale: {name: gamma}
      - drop_path: {name: branch, p: drop}
      - add: {from: [branch, input]}

  stage:
    params: {width, depth, shrinks: true}
    layers:
      - layer_norm: {name: downsample.0, if: shrinks, eps: 1e-6}
      - conv: {name: downsample.1, if: shrinks, channels: width, kernel: 2, stride: 2}
      - block: {name: blocks, repeat: depth, width: width}

layers:
  - conv: {name: stem.0, channels: 96, kernel: 4, stride: 4}
  - layer_norm: {name: stem.1, eps: 1e-6}
  - stage: {name: stages.0, width: 96, depth: 3, shrinks: false}
  - stage: {name: stages.1, width: 192, depth: 3}
  - stage: {name: stages.2, width: 384, depth: 9}
  - stage: {name: stages.3, width: 768, depth: 3}
  - global_avg_pool
  - layer_norm: {name: head.norm, eps: 1e-6}
  - flatten
  - linear: {name: head.fc, features: classes}

data: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], crop: 0.95}

train:
  epochs: 300
  batch: 256
  optimizer: adamw
  lr: 1e-3
  weight_decay: 0.05
  groups: {kind: [bias, norm_weight, norm_bias], weight_decay: 0}
  schedule: cosine
  warmup: 0.05
  label_smoothing: 0.1
  augment: {flip: true, resized_crop: [0.08, 1]}
