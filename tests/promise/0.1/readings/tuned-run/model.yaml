input: [3, 4, 4]
classes: [dark, light]
layers:
  - conv: {name: stem, channels: 3, kernel: 3, bias: false}
  - batch_norm: {name: norm, momentum: 0.5}
  - tanh
  - flatten
  - linear: {features: classes}
data:
  mean: [0.4222585330428468, 0.43236201888162673, 0.4248093681917211]
  std: [0.26588421062610246, 0.256841782205819, 0.2617396800821999]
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
  groups: [{match: [stem, norm], frozen: true}]
  shuffle: true
  augment: {flip: false, shift: 0, cutout: 0}
  test_augment: {flip: false, shift: 0}
  evaluate_every: 1
  precision: f32
  recompute: false
  deterministic: false
