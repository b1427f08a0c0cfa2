"""The machine, in words, to stand beside any figure measured on it."""

import platform

import torch


def hardware() -> str:
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    return f"{torch.get_num_threads()} {platform.machine()} CPU cores ({torch.backends.cpu.get_cpu_capability()})"
