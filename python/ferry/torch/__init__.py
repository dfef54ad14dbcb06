"""Ferry as a backend of torch.distributed: dist.init_process_group("ferry").

PyTorch finds it by an entry point. Releases before 2.14 need `import ferry.torch` first.
"""

import torch.distributed as dist

from ._backend import create
from ._group import expose

__all__ = ["expose", "register"]


def register() -> None:
    """Makes the name "ferry" known to PyTorch. Importing this module has done so."""
    if "ferry" not in dist.Backend.backend_list:
        dist.Backend.register_backend("ferry", create, extended_api=True, devices=["cpu", "cuda"])


register()
