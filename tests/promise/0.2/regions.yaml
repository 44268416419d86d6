# Segmentation, with the Dice loss and with zooms.
task: segment
input: [3, 16, 16]
layers:
  - conv: {channels: 4, kernel: 3, stride: 2, padding: 1, bias: false}
  - batch_norm
  - silu
  - conv: {channels: classes, kernel: 1}
  - resize: {scale: 2, mode: linear}
train:
  epochs: 4
  batch: 6
  lr: 0.2
  momentum: 0.5
  precision: f32
  dice: 0.5
  augment: {flip: true, scale: [0.8, 1.25]}
