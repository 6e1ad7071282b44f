"""`torch.compile`, which traces NumPy code as it stands. Graph breaks are allowed."""

import torch

from benchmarks.harness.contenders.with_numpy import Contender
from benchmarks.workload import Function


class Torch(Contender):
    def compile(self, function: Function) -> Function:
        torch.set_num_threads(self.settings.threads)
        return torch.compile(function)


CONTENDER = Torch
