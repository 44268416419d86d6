"""Runs a fused convolution on PyTorch's tensors where they lie, and checks it against PyTorch."""

import torch
from convolt_ctypes import Handle, Tensor, run_layers

stream = Handle("stream_create", Handle("device_open", "cpu", 0))
for layout in (torch.contiguous_format, torch.channels_last):
    x = torch.randn(2, 3, 16, 16).contiguous(memory_format=layout)
    weight = torch.randn(8, 3, 3, 3).contiguous(memory_format=layout)
    bias = torch.randn(8)
    y = torch.empty(2, 8, 14, 14, memory_format=layout)

    run_layers(stream, "conv: {channels: 8, kernel: 3}, relu", x=x, weight=weight, bias=bias, y=y)
    torch.testing.assert_close(y, torch.conv2d(x, weight, bias).relu(), atol=1e-4, rtol=0)

    back = torch.from_dlpack(Tensor.of(y))
    assert (back.data_ptr(), back.stride()) == (y.data_ptr(), y.stride())
print("Convolt and PyTorch agree")
