# Detection, with mosaics.
task: detect
input: [3, 16, 16]
layers:
  - conv: {channels: 4, kernel: 3, stride: 2, padding: 1, bias: false}
  - batch_norm
  - silu
  - conv: {name: fine, channels: 4 + classes, kernel: 3, stride: 2, padding: 1}
  - conv: {name: coarse, channels: 4 + classes, kernel: 3, stride: 2, padding: 1}
  - detect: {from: [fine, coarse]}
train:
  epochs: 4
  batch: 6
  lr: 0.02
  momentum: 0.5
  precision: f32
  augment: {flip: true, mosaic: 0.5}
