"""A DistributedDataParallel script as people write them for torchrun. It prints its weights."""

import gc
import json
import os
import sys

import torch
import torch.distributed as dist

if sys.argv[1:] == ["store"]:
    import covey.torch

    me = covey.init()
    dist.init_process_group("gloo", store=covey.torch.Store(), rank=me.rank, world_size=me.size)
    gc.collect()
else:
    dist.init_process_group("gloo")

rank = int(os.environ["RANK"])
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 2))
for _ in range(10):
    model.zero_grad()
    torch.nn.functional.mse_loss(model(torch.randn(8, 4)), torch.randn(8, 2)).backward()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter -= 0.1 * parameter.grad

names = "RANK LOCAL_RANK GROUP_RANK ROLE_RANK WORLD_SIZE LOCAL_WORLD_SIZE GROUP_WORLD_SIZE"
names += " ROLE_WORLD_SIZE TORCHELASTIC_RESTART_COUNT TORCHELASTIC_MAX_RESTARTS"
report = {
    "weights": torch.nn.utils.parameters_to_vector(model.parameters()).tolist(),
    "variables": {name: os.environ[name] for name in names.split()},
    "elastic": dist.is_torchelastic_launched(),
}
reports = [None] * dist.get_world_size()
dist.all_gather_object(reports, report, group=dist.new_group())
if rank == 0:
    print(json.dumps(reports))
dist.destroy_process_group()
