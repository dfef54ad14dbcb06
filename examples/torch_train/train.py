"""Data-parallel training that survives torchrun's restarts: a small network learns two spirals.

torchrun --standalone --nproc-per-node 2 train.py [--backend gloo] [--checkpoint FILE]
"""

import argparse
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn


def spirals(points: int) -> tuple[torch.Tensor, torch.Tensor]:
    labels = torch.randint(2, (points,))
    radii = torch.rand(points).sqrt()
    angles = torch.pi * (3 * radii + labels)
    return radii[:, None] * torch.stack([angles.cos(), angles.sin()], dim=1), labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="ferry")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--checkpoint", type=Path, help="saved every 100 steps, and resumed from")
    args = parser.parse_args()

    dist.init_process_group(args.backend)
    rank, size = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(rank)
    layers = [nn.Linear(2, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 2)]
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)

    first = 0
    if args.checkpoint and args.checkpoint.exists():
        first, weights, moments = torch.load(args.checkpoint)
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)

    started = time.perf_counter()
    for step in range(first + 1, args.steps + 1):
        points, labels = spirals(64)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(points), labels).backward()
        optimizer.step()
        if args.checkpoint and step % 100 == 0 and rank == 0:
            unfinished = args.checkpoint.with_name(args.checkpoint.name + ".new")
            torch.save((step, model.state_dict(), optimizer.state_dict()), unfinished)
            unfinished.replace(args.checkpoint)
    rate = max(0, args.steps - first) / (time.perf_counter() - started)

    points, labels = spirals(1000)
    right = (model.module(points).argmax(dim=1) == labels).sum()
    dist.all_reduce(right)
    if rank == 0:
        print(f"{args.backend}: {rate:.0f} steps a second, {right.item() / size / 10:.1f}% right")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
