input: [3, 4, 4]
classes: [bird, cat, dog]
layers:
  - conv: {name: stem, channels: 3, kernel: 3, bias: false}
  - batch_norm: {name: norm, momentum: 0.5}
  - tanh
  - flatten
  - linear: {features: classes}
data:
  mean: [0.40828794480755265, 0.42062454611474215, 0.3449800290486565]
  std: [0.30607172985517445, 0.310259939593766, 0.28753345609387054]
train:
  epochs: 4
  batch: 6
  lr: 0.2
  seed: 0
  init: pytorch
  optimizer: sgd
  momentum: 0
  nesterov: false
  betas: [0.9, 0.999]
  eps: 1e-08
  weight_decay: 0
  accumulate: 1
  loss: cross_entropy
  label_smoothing: 0
  schedule: constant
  warmup: 0
  gamma: 0.1
  shuffle: true
  augment: {flip: false, shift: 0, cutout: 0}
  test_augment: {flip: false, shift: 0}
  evaluate_every: 1
  precision: f32
  recompute: false
  deterministic: false
