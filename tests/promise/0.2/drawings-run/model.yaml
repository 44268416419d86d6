input: [3, 4, 4]
classes: [faint, bold]
layers:
  - conv: {channels: 2, kernel: 3, bias: false}
  - batch_norm
  - tanh
  - flatten
  - linear: {features: classes}
data:
  mean: [0.36967592592592596, 0.532053376906318, 0.6908088235294118]
  std: [0.21651127290595945, 0.1452055185905162, 0.11197710600242665]
  background: [40, 120, 200]
train:
  epochs: 3
  batch: 8
  lr: 0.1
  seed: 3
  init: pytorch
  optimizer: sgd
  momentum: 0.5
  nesterov: false
  betas: [0.9, 0.999]
  eps: 1e-08
  weight_decay: 0
  accumulate: 2
  loss: cross_entropy
  label_smoothing: 0
  class_weights: [1, 3]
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
