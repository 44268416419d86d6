# A run that keeps a copy of the ONNX file that it started from.
base: imported.onnx
train:
  epochs: 4
  batch: 6
  lr: 0.01
  precision: f32
