input: [3, 4, 4]
classes: [dark, light]
layers:
  - flatten
  - linear: {features: classes}
data:
  mean: [0.4182371096586783, 0.42244008714596953, 0.4185094408133624]
  std: [0.25847464298805367, 0.2565235739814957, 0.25990859271811156]
train:
  epochs: 4
  batch: 6
  lr: 0.02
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
