"""Trains across a gang until SIGTERM, saves, and on its next attempt finishes from there."""

import os
import signal
import sys
import time
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import distributed

state = Path(os.environ["STATE"])
notices = []
if "--accelerate" in sys.argv:
    accelerator = Accelerator(cpu=True)
    model = accelerator.prepare(torch.nn.Linear(4, 1))
else:
    distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
signal.signal(signal.SIGTERM, lambda *_: notices.append(True))
rank, world = distributed.get_rank(), distributed.get_world_size()
resumed = state.exists()
if resumed:
    model.load_state_dict(torch.load(state))

torch.manual_seed(rank)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
batches = iter(torch.utils.data.DataLoader(torch.rand(100_000, 4), num_workers=1))
for step, batch in enumerate(batches):
    optimizer.zero_grad()
    model(batch).pow(2).mean().backward()
    optimizer.step()
    state.with_suffix(".started").touch()
    stopping = torch.tensor(len(notices))
    distributed.all_reduce(stopping)
    if stopping:
        time.sleep(1)
        # This fails if the notice has killed the loader.
        for _ in range(10):
            next(batches)
        if rank == 0:
            torch.save(model.state_dict(), state)
        distributed.barrier()
        sys.exit(1)
    if resumed and step == 20:
        break
    time.sleep(0.02)

mine = next(model.parameters()).detach().clone()
total = mine.clone()
distributed.all_reduce(total)
weights = "equal" if torch.allclose(total, mine * world) else "apart"
state.with_suffix(".result").write_text(f"world {world}, resumed, weights {weights}\n")
