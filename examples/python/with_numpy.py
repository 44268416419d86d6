"""Trains a network on NumPy arrays: is a stripe upright or lying?"""

import ctypes

import numpy as np
from convolt_ctypes import Handle, Tensor, call

MODEL = """
input: [1, 8, 8]
layers:
  - conv: {channels: 8, kernel: 3}
  - relu
  - global_max_pool
  - flatten
  - linear: {features: 2}
train: {lr: 0.1, momentum: 0.9}
"""

random = np.random.default_rng(0)


def stripes(count: int) -> tuple[np.ndarray, np.ndarray]:
    labels = random.integers(2, size=count)
    images = random.normal(0, 0.1, (count, 1, 8, 8)).astype(np.float32)
    for image, label in zip(images, labels, strict=True):
        (image[0].T if label else image[0])[random.integers(1, 7)] += 1
    return images, labels


network = Handle(
    "network_create", Handle("model_parse", MODEL), Handle("device_open", "auto", 0), 0
)
loss = ctypes.c_float()
for _ in range(100):
    images, labels = stripes(32)
    call("network_train_step", network, Tensor.of(images), Tensor.of(labels), ctypes.byref(loss))

images, labels = stripes(100)
scores = np.from_dlpack(Tensor("network_predict", network, Tensor.of(images), None))
print(f"{(scores.argmax(axis=1) == labels).sum()} of 100 are right")
