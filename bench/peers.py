"""What Convolt is compared with: PyTorch in several modes, ONNX Runtime and OpenVINO.

Each runs channels-last on resident random data. On a GPU, PyTorch has cuDNN's tuning, float16
autocast with a gradient scaler, and fused SGD.
"""

import io
import os
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import torch._dynamo.callback
import torch._functorch.config
from nets import NETS
from torch import Tensor, nn
from torch.nn import functional

Step = Callable[[], object]

MODES = {
    "eager": "training step",
    "captured": "the same, replayed as a CUDA graph",
    "compiled": "training step through torch.compile; on a GPU also captured",
    "autotuned": "the same with max-autotune",
    "infer": "prediction at batch 1; on a GPU compiled, frozen and captured",
    "serve": "the same at the batch of training",
    "onnx": "prediction at batch 1 by ONNX Runtime on the CPU, from PyTorch's export",
    "openvino": "the same by OpenVINO, in float32 and set for latency",
}
RUNTIMES = ("onnx", "openvino")
EFFORTS = {"compiled": "default", "autotuned": "max-autotune-no-cudagraphs"}


@dataclass(frozen=True)
class Workload:
    net: str
    device: str
    kind: str  # "train", "infer" or "serve".

    @property
    def batch(self) -> int:
        net = NETS[self.net]
        if self.kind == "infer":
            return 1
        return net.gpu_batch if self.device == "cuda" else net.cpu_batch

    @property
    def half(self) -> bool:
        return self.device == "cuda" and NETS[self.net].half


@dataclass(frozen=True)
class Measurement:
    ms: float
    peak_bytes: int


def kind_of(mode: str) -> str:
    return "infer" if mode in RUNTIMES else mode if mode in ("infer", "serve") else "train"


def after_compiling(callback: Callable[[], None]) -> None:
    """Has it called when torch.compile has compiled both passes, and has run neither."""
    torch._functorch.config.force_non_lazy_backward_lowering = True
    torch._dynamo.callback.on_compile_end(lambda _: callback())


def training_step(workload: Workload, mode: str, net: nn.Module, x: Tensor) -> Step:
    device, half = workload.device, workload.half
    pixels = x.shape[2:] if NETS[workload.net].segments else ()
    labels = torch.randint(0, 10, (workload.batch, *pixels), device=device)
    optimizer = torch.optim.SGD(net.parameters(), lr=1e-3, momentum=0.9, fused=True)
    scaler = torch.amp.GradScaler(device, enabled=half)

    def loss_of(x: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(device, torch.float16, enabled=half, cache_enabled=False):
            return functional.cross_entropy(net(x), labels)

    loss = torch.compile(loss_of, mode=EFFORTS[mode]) if mode in EFFORTS else loss_of

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(scaler.scale(loss(x, labels)))
        scaler.step(optimizer)
        scaler.update()

    return step


def prediction(workload: Workload, net: nn.Module, x: Tensor) -> Step:
    net.eval()
    if workload.half:
        net, x = net.half(), x.half()
    model = torch.compile(net, options={"freezing": True}) if workload.device == "cuda" else net

    def step() -> None:
        with torch.no_grad():
            model(x)

    return step


def onnx_file(net: nn.Module, x: Tensor, folds: bool = True) -> bytes:
    exported = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            net.eval(), (x,), exported, input_names=["x"], dynamo=False, do_constant_folding=folds
        )
    return exported.getvalue()


@torch.no_grad()
def onnx_with_norms(net: nn.Module, side: int) -> bytes:
    """A file that trains the same parameters as `net`. The exporter would merge equal ones."""
    for tensor in net.state_dict().values():
        if tensor.is_floating_point():
            tensor.add_(1e-3 * torch.rand_like(tensor))
    return onnx_file(net, torch.randn(1, 3, side, side), folds=False)


def openvino_prediction(net: nn.Module, x: Tensor) -> Step:
    import openvino  # Only this mode needs it.

    core = openvino.Core()
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "INFERENCE_PRECISION_HINT": "f32",
    }
    model = core.compile_model(core.read_model(onnx_file(net, x)), "CPU", settings)
    request = model.create_infer_request()
    request.set_input_tensor(openvino.Tensor(x.numpy()))
    return lambda: request.infer(share_outputs=True)


def onnx_prediction(net: nn.Module, x: Tensor) -> Step:
    import onnxruntime  # Only this mode needs it.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(onnx_file(net, x), options, ["CPUExecutionProvider"])
    # Bound once, as Convolt's are, so that a call converts and allocates nothing.
    binding = session.io_binding()
    binding.bind_cpu_input("x", x.numpy())
    binding.bind_output(session.get_outputs()[0].name)
    return lambda: (x, session.run_with_iobinding(binding))


def captured(step: Step) -> Step:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(4):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    replay: Step = graph.replay
    return replay


def process_bytes(field: str) -> int:
    status = Path(f"/proc/{os.getpid()}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024


class Peer:
    """One net in one mode. It needs a process of its own for its memory to be told apart."""

    def __init__(self, workload: Workload, mode: str) -> None:
        torch.backends.cudnn.benchmark = True
        torch.backends.cuda.matmul.allow_tf32 = True
        self.cuda = workload.device == "cuda"
        # The optimizer imports a good deal on first use, which is no memory of the net's.
        torch.optim.SGD([torch.zeros(1)])
        self.after_import = process_bytes("VmRSS")

        spec = NETS[workload.net]
        layout = torch.channels_last
        net = spec.build().to(workload.device, memory_format=layout)
        x = torch.randn(workload.batch, 3, spec.side, spec.side, device=workload.device)
        x = x.to(memory_format=layout)
        if mode == "onnx":
            step = onnx_prediction(net, x.contiguous())
        elif mode == "openvino":
            step = openvino_prediction(net, x.contiguous())
        elif workload.kind != "train":
            step = prediction(workload, net, x)
        else:
            step = training_step(workload, mode, net, x)

        step()
        step()
        if self.cuda:
            torch.cuda.reset_peak_memory_stats()
        step()
        self.gpu_peak = torch.cuda.max_memory_allocated() if self.cuda else 0
        self.tensors_owner = step  # A CUDA graph doesn't keep alive what it works on.
        self.step = captured(step) if self.cuda and mode != "eager" else step

    def seconds_per_step(self, steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            self.step()
        if self.cuda:
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps

    def measure(self, seconds: float) -> Measurement:
        """The median of seven samples that share `seconds`, as `convolt bench` takes it."""
        self.seconds_per_step(3)
        steps = max(1, int(seconds / 7 / self.seconds_per_step(1)))
        samples = [self.seconds_per_step(steps) for _ in range(7)]
        peak = self.gpu_peak if self.cuda else process_bytes("VmHWM") - self.after_import
        return Measurement(statistics.median(samples) * 1e3, peak)
