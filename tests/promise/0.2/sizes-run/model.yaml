task: regress
input: [3, 12, 12]
classes: [width, height]
layers:
  - conv: {channels: 4, kernel: 3, stride: 2, padding: 1, bias: false}
  - batch_norm
  - mish
  - global_avg_pool
  - flatten
  - layer_norm
  - linear: {features: classes}
data:
  mean: [0.19155773420479302, 0.225599128540305, 0.11112321471798596]
  std: [0.2142978891682076, 0.2466572529981928, 0.04372268958518147]
  interpolation: bicubic
  target_mean: [2.0833333333333335, 2.25]
  target_std: [0.42491829279939874, 0.37267799624996495]
train:
  epochs: 4
  batch: 6
  lr: 0.05
  seed: 0
  init: pytorch
  optimizer: sgd
  momentum: 0.5
  nesterov: false
  betas: [0.9, 0.999]
  eps: 1e-08
  weight_decay: 0
  accumulate: 1
  loss: mse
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
