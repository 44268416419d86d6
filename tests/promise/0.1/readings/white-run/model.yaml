input: [3, 4, 4]
classes: [dark, light]
layers:
  - flatten
  - linear: {features: classes}
data:
  mean: [0.43664669571532316, 0.44320079883805374, 0.4387254901960784]
  std: [0.2847474722596752, 0.27303074976047587, 0.28025229040468685]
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
