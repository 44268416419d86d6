"""Every function that convolt.h declares refuses a null pointer or a wrong handle in each place."""

import contextlib
import ctypes
import re
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

from convolt_ctypes import ConvoltError, Handle, Spec, call

HEADER = Path(__file__).resolve().parents[2] / "include/convolt/convolt.h"
MODEL = "{input: [2], classes: 2, layers: [linear: {features: 2}]}"

MAY_BE_NULL = {
    "destroy handle",
    "stream_adopt native",
    "tensor_view device",
    "tensor_describe data",
    "tensor_from_dlpack device",
    "tensor_from_dlpack_versioned device",
    "operator_create options",
    "scaler_create options",
    "train options",
    "network_predict layer",
    "predictor_load options",
    "predictor_predict layer",
    "network_predict_on layer",
    "predictor_predict_on layer",
}

NUMBERS = {
    "int": ctypes.c_int,
    "int64_t": ctypes.c_int64,
    "uint32_t": ctypes.c_uint32,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
}


def declarations() -> Iterator[tuple[str, dict[str, str]]]:
    """Each function's name, with its arguments' types by their names."""
    for name, text in re.findall(r"convolt_status convolt_(\w+)\(([^;]*)\);", HEADER.read_text()):
        pairs = (" ".join(argument.split()).rsplit(" ", 1) for argument in text.split(","))
        yield name, {argument: kind for kind, argument in pairs}


class Split(ctypes.Structure):
    _fields_ = [
        ("axis", ctypes.c_int),
        ("shards", ctypes.c_int),
        ("devices", ctypes.c_void_p),
        ("sizes", ctypes.c_void_p),
    ]


class Arguments(unittest.TestCase):
    def setUp(self) -> None:
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        device = Handle("device_open", "ref", 0)
        stream = Handle("stream_create", device)
        spec = ctypes.pointer(Spec(2, 0, 2, (ctypes.c_int64 * 8)(1, 2)))
        model = Handle("model_parse", MODEL)
        network = Handle("network_create", model, device, 0)
        call("network_save", network, "run")
        split = ctypes.pointer(Split(0, 1, ctypes.addressof(device._as_parameter_), None))
        tensor = Handle("tensor_create", stream, spec)
        self.handles = {
            "convolt_device*": device,
            "convolt_stream*": stream,
            "convolt_tensor*": tensor,
            "convolt_operator*": Handle("operator_create", stream, "relu", spec, 1, None),
            "convolt_dropout*": Handle("dropout_create", stream, 0.5, ctypes.c_uint64(0)),
            "convolt_scaler*": Handle("scaler_create", stream, None),
            "convolt_sharded*": Handle("sharded_create", spec.contents.shape, 2, split),
            "convolt_model*": model,
            "convolt_network*": network,
            "convolt_predictor*": Handle("predictor_load", "run", device, None),
            "convolt_predictions*": Handle("network_infer", network, tensor, 1),
        }
        self.structures = {"const convolt_spec*": spec, "const convolt_split*": split}

    def plausible(self, kind: str, number: int = 1) -> object:
        """Of the right kind, though the call may still fail for its value."""
        if kind in NUMBERS:
            return NUMBERS[kind](number)
        if kind == "const char*":
            return "run"
        known = self.handles | self.structures
        return known[kind] if kind in known else ctypes.create_string_buffer(1024)

    def test_null_and_wrong_handles(self) -> None:
        destroyed = Handle("device_open", "ref", 0)._as_parameter_
        functions = dict(declarations())
        self.assertEqual(len(functions), HEADER.read_text().count("\nconvolt_status "))
        for function, kinds in functions.items():
            for name, kind in kinds.items():
                wrong: list[object] = []
                if kind.endswith("*") and f"{function} {name}" not in MAY_BE_NULL:
                    wrong.append(None)
                if kind in self.handles:
                    other = next(handle for own, handle in self.handles.items() if own != kind)
                    wrong += [destroyed, ctypes.c_void_p(8), other]
                for value in wrong:
                    values = [value if n == name else self.plausible(k) for n, k in kinds.items()]
                    with self.subTest(f"{function} {name}"), self.assertRaises(ConvoltError) as e:
                        call(function, *values)
                    if isinstance(value, Handle) and len(kinds) == 1:
                        self.assertIn(f"expected a {kind[:-1]}", str(e.exception))

    def test_wild_numbers(self) -> None:
        """None crashes, and a negative one is refused unless it is a flag or a real number."""
        for function, kinds in declarations():
            for name in (name for name, kind in kinds.items() if kind in NUMBERS):
                numbers = [-(2**31), -1, 0]
                if not name.endswith(("count", "capacity")):  # These say how much memory there is.
                    numbers.append(2**31 - 1)
                is_size = kinds[name].startswith("int") and function != "scaler_update"
                for number in numbers:
                    values = [
                        self.plausible(k, number if n == name else 1) for n, k in kinds.items()
                    ]
                    try:
                        call(function, *values)
                    except ConvoltError as error:
                        self.assertTrue(str(error).startswith(f"convolt_{function}: "), error)
                    else:
                        self.assertFalse(is_size and number < 0, f"{function} took {name} {number}")


if __name__ == "__main__":
    unittest.main()
