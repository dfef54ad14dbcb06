"""Times every call of torch.distributed, and a DDP step, over Ferry and gloo in one run.

torchrun --standalone --nproc-per-node 2 against_gloo.py [CALL...]
"""

import argparse
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from timing import Call, compare, heading, row
from torch import nn

import ferry.torch  # noqa: F401  # a build that is not installed has no entry point


def calls(group: Any, size: int, device: str) -> dict[str, Call]:
    """`size` is the bytes of one rank's share."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    count = max(1, size // 4)
    mine, whole, other = (torch.zeros(count * n, device=device) for n in (1, ranks, ranks))
    shares, others = list(whole.chunk(ranks)), list(other.chunk(ranks))

    def round_trip() -> None:
        turns = [dist.send, dist.recv] if rank == 0 else [dist.recv, dist.send]
        for turn in turns if rank < 2 else []:
            turn(mine, 1 - rank, group)

    return {
        "all_reduce": lambda: dist.all_reduce(mine, group=group),
        "all_reduce_async": lambda: dist.all_reduce(mine, group=group, async_op=True).wait(),
        "broadcast": lambda: dist.broadcast(mine, 0, group),
        "reduce": lambda: dist.reduce(mine, 0, group=group),
        "all_gather": lambda: dist.all_gather(shares, mine, group),
        "all_gather_single": lambda: dist.all_gather_single(whole, mine, group),
        "gather": lambda: dist.gather(mine, None if rank else shares, 0, group),
        "scatter": lambda: dist.scatter(mine, None if rank else shares, 0, group),
        "reduce_scatter": lambda: dist.reduce_scatter(mine, shares, group=group),
        "reduce_scatter_single": lambda: dist.reduce_scatter_single(mine, whole, group=group),
        "all_to_all": lambda: dist.all_to_all(others, shares, group),
        "all_to_all_single": lambda: dist.all_to_all_single(other, whole, group=group),
        "send_recv": round_trip,
    }


def ddp_step(group: Any) -> Call:
    """Of a model with 0.26 million parameters."""
    layers = [layer for _ in range(4) for layer in (nn.Linear(256, 256), nn.ReLU())]
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers), process_group=group)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(16, 256)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()

    return step


def slowest(seconds: float) -> float:
    dist.all_reduce(value := torch.tensor(float(seconds)), dist.ReduceOp.MAX)
    return float(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CALL")
    parser.add_argument("--bytes", type=int, nargs="+", default=[8, 65536, 1 << 20, 1 << 24])
    parser.add_argument("--seconds", type=float, default=0.2, help="for each figure")
    parser.add_argument("--device", default="cpu", help="of the calls' tensors, such as cuda:0")
    args = parser.parse_args()
    on_gpu = args.device != "cpu"
    finish = partial(torch.cuda.synchronize, args.device) if on_gpu else lambda: None

    dist.init_process_group("ferry")
    groups = [dist.new_group(), dist.new_group(backend="gloo")]

    def report(name: str, size: object, pair: list[Call], seconds: float = args.seconds) -> None:
        if not args.names or name in args.names:
            times = compare(pair, slowest, seconds, finish)
            if dist.get_rank() == 0:
                print(row(name, size, times), flush=True)

    if dist.get_rank() == 0:
        print(heading("gloo"))
    report("barrier", "", [partial(dist.barrier, group) for group in groups])
    report("ddp_step", "", [ddp_step(group) for group in groups], 10 * args.seconds)
    for size in args.bytes:
        ours, theirs = (calls(group, size, args.device) for group in groups)
        for name in ours:
            report(name, size, [ours[name], theirs[name]])
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
