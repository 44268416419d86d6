# ResNet-18 (He et al., 2015), with the parameter names of torchvision's.
input: [3, 224, 224]
classes: 1000

blocks:
  basic:
    params: {width, stride: 1}
    layers:
      - conv: {name: conv1, channels: width, kernel: 3, stride: stride, padding: 1, bias: false}
      - batch_norm: {name: bn1}
      - relu
      - conv: {name: conv2, channels: width, kernel: 3, padding: 1, bias: false}
      - batch_norm: {name: bn2}
      # The shortcut. Left out, these two layers pass the block's input on.
      - conv: {name: downsample.0, if: stride > 1, from: input,
               channels: width, kernel: 1, stride: stride, bias: false}
      - batch_norm: {name: downsample.1, if: stride > 1}
      - add: {from: [bn2, downsample.1]}
      - relu

layers:
  - conv: {name: conv1, channels: 64, kernel: 7, stride: 2, padding: 3, bias: false}
  - batch_norm: {name: bn1}
  - relu
  - max_pool: {kernel: 3, stride: 2, padding: 1}
  - basic: {name: layer1, repeat: 2, width: 64}
  - basic: {name: layer2, repeat: 2, width: 128, first: {stride: 2}}
  - basic: {name: layer3, repeat: 2, width: 256, first: {stride: 2}}
  - basic: {name: layer4, repeat: 2, width: 512, first: {stride: 2}}
  - global_avg_pool
  - flatten
  - linear: {name: fc, features: classes}

data: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], crop: 0.875}

train:
  epochs: 90
  batch: 256
  lr: 0.1
  momentum: 0.9
  weight_decay: 1e-4
  schedule: cosine
  warmup: 0.05
  augment: {flip: true, resized_crop: [0.08, 1]}
