task: segment
input: [3, 16, 16]
classes: ["0", "1", "2"]
layers:
  - conv: {channels: 4, kernel: 3, stride: 2, padding: 1, bias: false}
  - batch_norm
  - silu
  - conv: {channels: classes, kernel: 1}
  - resize: {scale: 2, mode: linear}
data:
  mean: [0.1915926266339869, 0.22510893246187363, 0.11110345179738562]
  std: [0.2274976622546229, 0.26125555607161993, 0.06989738348542673]
train:
  epochs: 4
  batch: 6
  lr: 0.2
  seed: 0
  init: pytorch
  optimizer: sgd
  momentum: 0.5
  nesterov: false
  betas: [0.9, 0.999]
  eps: 1e-08
  weight_decay: 0
  accumulate: 1
  loss: cross_entropy
  label_smoothing: 0
  dice: 0.5
  schedule: constant
  warmup: 0
  gamma: 0.1
  shuffle: true
  augment: {flip: true, shift: 0, scale: [0.8, 1.25], cutout: 0}
  test_augment: {flip: false, shift: 0}
  evaluate_every: 1
  precision: f32
  recompute: false
  deterministic: false
