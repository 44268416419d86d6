# ViT-Small/16 (Dosovitskiy et al., 2021; Touvron et al., 2021), with the parameter names of timm's
# vit_small_patch16_224.
input: [3, 224, 224]
classes: 1000

blocks:
  encoder:
    params: {width: 384, heads: 6, drop: 0}
    layers:
      - layer_norm: {name: norm1, eps: 1e-6}
      - attention: {name: attn, heads: heads}
      - drop_path: {name: attended, p: drop}
      - add: {name: middle, from: [attended, input]}
      - layer_norm: {name: norm2, eps: 1e-6}
      - linear: {name: mlp.fc1, features: 4 * width, per_position: true}
      - gelu
      - linear: {name: mlp.fc2, features: width, per_position: true}
      - drop_path: {name: mixed, p: drop}
      - add: {from: [mixed, middle]}

layers:
  - conv: {name: patch_embed.proj, channels: 384, kernel: 16, stride: 16}
  - reshape: {name: tokens, shape: [384, -1]}
  - class_token: {name: cls_token}
  - position_embedding: {name: pos_embed}
  - encoder: {name: blocks, repeat: 12}
  - first_token
  - layer_norm: {name: norm, eps: 1e-6}
  - linear: {name: head, features: classes}

data: {mean: 0.5, std: 0.5, crop: 0.9}

train:
  epochs: 300
  batch: 256
  optimizer: adamw
  lr: 5e-4
  weight_decay: 0.05
  groups: {kind: [bias, norm_weight, norm_bias], weight_decay: 0}
  clip_norm: 1
  schedule: cosine
  warmup: 0.05
  label_smoothing: 0.1
  augment: {flip: true, resized_crop: [0.08, 1]}
