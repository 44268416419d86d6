# A U-Net (Ronneberger et al., 2015) with batch norm, which gives each pixel a class. The sides of
# its input must be multiples of 16, unless it has a backbone.
task: segment
input: [3, 256, 256]
classes: 11

blocks:
  pair:
    params: {width}
    layers:
      - conv: {channels: width, kernel: 3, padding: 1, bias: false}
      - batch_norm
      - relu
      - conv: {channels: width, kernel: 3, padding: 1, bias: false}
      - batch_norm
      - relu

layers:
  - pair: {name: down.0, width: 32}
  - max_pool: {kernel: 2}
  - pair: {name: down.1, width: 64}
  - max_pool: {kernel: 2}
  - pair: {name: down.2, width: 128}
  - max_pool: {kernel: 2}
  - pair: {name: down.3, width: 256}
  - max_pool: {kernel: 2}
  - pair: {name: down.4, width: 512}
  - conv_transpose: {name: grow.0, channels: 256, kernel: 2, stride: 2}
  - concat: {from: [down.3, grow.0]}
  - pair: {name: up.0, width: 256}
  - conv_transpose: {name: grow.1, channels: 128, kernel: 2, stride: 2}
  - concat: {from: [down.2, grow.1]}
  - pair: {name: up.1, width: 128}
  - conv_transpose: {name: grow.2, channels: 64, kernel: 2, stride: 2}
  - concat: {from: [down.1, grow.2]}
  - pair: {name: up.2, width: 64}
  - conv_transpose: {name: grow.3, channels: 32, kernel: 2, stride: 2}
  - concat: {from: [down.0, grow.3]}
  - pair: {name: up.3, width: 32}
  - conv: {name: head, channels: classes, kernel: 1}

# With --backbone, these take the place of the input and the layers above. The layers follow the
# classifier's own, which do less for each pixel.
backbone_input: [3, 384, 384]
backbone_layers:
  - conv: {name: reduce, from: stride32, channels: 256, kernel: 1}
  - resize_like: {name: grow.0, from: [reduce, stride16]}
  - concat: {from: [stride16, grow.0]}
  - pair: {name: up.0, width: 128}
  - resize_like: {name: grow.1, from: [up.0, stride8]}
  - concat: {from: [stride8, grow.1]}
  - pair: {name: up.1, width: 96}
  - resize_like: {name: grow.2, from: [up.1, stride4]}
  - concat: {from: [stride4, grow.2]}
  - pair: {name: up.2, width: 64}
  - resize_like: {name: grow.3, from: [up.2, stride2]}
  - concat: {from: [stride2, grow.3]}
  - pair: {name: up.3, width: 32}
  - conv: {name: head, channels: classes, kernel: 1}
  - resize_like: {from: [head, input], mode: linear}

train:
  epochs: 60
  batch: 16
  optimizer: adamw
  lr: 2e-3
  weight_decay: 0.01
  schedule: cosine
  warmup: 0.05
  dice: 1
  augment: {flip: true}
