"""Tensor-parallel text generation with GPT-2, over Ferry and then over gloo.

    pip install transformers
    torchrun --standalone --nproc-per-node 2 generate.py "The ferry left the harbour"

Each rank holds some of every layer's heads and hidden units, and some of the vocabulary. So a token
takes two allreduces for each layer, and one allgather.
"""

import argparse
import time
from typing import Any

import torch
import torch.distributed as dist
from transformers import AutoTokenizer, GPT2LMHeadModel


def keep(parameter: torch.Tensor, dim: int, parts: int = 1) -> None:
    """Keeps this rank's share of each of the parts that lie side by side along `dim`."""
    rank, size = dist.get_rank(), dist.get_world_size()
    shares = [part.tensor_split(size, dim)[rank] for part in parameter.data.chunk(parts, dim)]
    parameter.data = torch.cat(shares, dim)


def shard(model: Any) -> list[Any]:
    """Returns the layers whose outputs are now partial sums."""
    size = dist.get_world_size()
    if model.config.n_head % size:
        raise SystemExit(f"{model.config.n_head} heads do not divide among {size} ranks")
    partial = []
    for block in model.transformer.h:
        block.attn.split_size //= size
        pairs = (block.attn.c_attn, block.attn.c_proj, 3), (block.mlp.c_fc, block.mlp.c_proj, 1)
        for widen, narrow, parts in pairs:
            keep(widen.weight, 1, parts)
            keep(widen.bias, 0, parts)
            widen.nf //= size
            keep(narrow.weight, 0)
            narrow.bias.data /= size
            partial.append(narrow)
    return partial


def generate(
    model: Any, partial: list[Any], tokens: list[int], count: int, group: Any
) -> list[int]:
    def add_up(layer: Any, inputs: Any, output: torch.Tensor) -> None:
        dist.all_reduce(output, group=group)

    hooks = [layer.register_forward_hook(add_up) for layer in partial]
    rank, size = dist.get_rank(), dist.get_world_size()
    words = model.lm_head.weight[rank::size]
    fresh, cache = tokens, None
    for _ in range(count):
        state = model.transformer(torch.tensor([fresh]), past_key_values=cache, use_cache=True)
        score, word = (words @ state.last_hidden_state[0, -1]).max(dim=0)
        best = torch.empty(size, 2)
        dist.all_gather_into_tensor(best, torch.tensor([[score, word * size + rank]]), group=group)
        fresh, cache = [int(best[best[:, 0].argmax(), 1])], state.past_key_values
        tokens = tokens + fresh
    for hook in hooks:
        hook.remove()
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The ferry left the harbour")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub's name or a folder")
    parser.add_argument("--tokens", type=int, default=64)
    args = parser.parse_args()

    dist.init_process_group("ferry")
    torch.set_grad_enabled(False)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    model = GPT2LMHeadModel.from_pretrained(args.model)
    partial, prompt = shard(model), tokenizer.encode(args.prompt)

    for backend in ("ferry", "gloo"):
        group = dist.new_group(backend=backend)
        generate(model, partial, prompt, 4, group)
        started = time.perf_counter()
        tokens = generate(model, partial, prompt, args.tokens, group)
        rate = args.tokens / (time.perf_counter() - started)
        if dist.get_rank() == 0:
            print(f"{backend}: {rate:.1f} tokens a second: {tokenizer.decode(tokens)!r}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
