"""Runs the tests that PyTorch ships for backends, over Ferry. Their ranks are forked, for speed."""

import os
import sys
import tempfile
import unittest

folder = tempfile.TemporaryDirectory()
os.environ.update(BACKEND="ferry", WORLD_SIZE="3", TEMP_DIR=folder.name, CUDA_VISIBLE_DEVICES="")
os.environ.pop("CI", None)  # under which the suite asks for lists of its own project's

import torch.multiprocessing
from torch.testing._internal.common_distributed import DistTestCases

for feature in ("ddp", "subgroup", "plugin"):
    DistTestCases.backend_feature[feature].add("ferry")

from torch.testing._internal.distributed import distributed_test


class Suite(distributed_test.TestDistBackend, distributed_test.DistributedTest._DistTestBase):
    def setUp(self):
        super().setUp()
        self._start_processes(torch.multiprocessing.get_context("fork").Process)

    @unittest.skip("it expects the backend's name where PyTorch logs 'custom' for every plugin")
    def test_ddp_logging_data_cpu(self):
        pass


if __name__ == "__main__":
    Suite.mark_statically_skipped()
    result = unittest.main(exit=False).result
    passed = result.testsRun - len(result.skipped)
    print(f"{passed} ran")
    sys.exit(not result.wasSuccessful())
