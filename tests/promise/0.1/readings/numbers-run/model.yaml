input: [1, 4, 4]
classes: ["0", "1", "10", "11", "2", "3", "4", "5", "6", "7", "8", "9"]
layers:
  - flatten
  - linear: {features: classes}
data: {mean: [0.09601942628903412], std: [0.19066304464275638]}
train:
  epochs: 4
  batch: 12
  lr: 0.5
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
