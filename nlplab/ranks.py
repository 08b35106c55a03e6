"""The processes of one job. With a single process everything here is a plain call and torch is not imported."""

import atexit
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from nlplab.config.settings import Settings
from nlplab.errors import Interrupted, UserError

# Ranks wait while the first one runs a stage alone, which may take days.
PATIENCE = timedelta(days=30)
_size = _started = 1


def size() -> int:
    return _size


def started() -> int:
    """The job's ranks, also while the first one works alone."""
    return _started


def rank() -> int:
    return int(os.environ["RANK"]) if _size > 1 else 0


def local_rank() -> int:
    return int(os.environ["LOCAL_RANK"]) if _size > 1 else 0


def join_torchrun() -> None:
    """Join the other ranks, if torchrun's variables say that there are any."""
    global _size, _started
    if _started > 1 or int(os.environ.get("WORLD_SIZE", 1)) == 1 or "LOCAL_RANK" not in os.environ:
        return
    import torch
    import torch.distributed as dist

    nccl = torch.cuda.is_available() and dist.is_nccl_available()
    dist.init_process_group("cpu:gloo,cuda:nccl" if nccl else "gloo", timeout=PATIENCE)
    atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)
    _size = _started = dist.get_world_size()


def join_slurm(trainer: Settings) -> None:
    """Join the other tasks of an `srun` step, if the job asks for several devices."""
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    if _started > 1 or tasks == 1 or (trainer.devices == 1 and trainer.num_nodes == 1):
        return
    from pytorch_lightning.plugins.environments import SLURMEnvironment

    slurm = SLURMEnvironment(auto_requeue=False)
    os.environ.update(
        MASTER_ADDR=slurm.main_address,
        MASTER_PORT=str(slurm.main_port),
        WORLD_SIZE=str(tasks),
        RANK=str(slurm.global_rank()),
        LOCAL_RANK=str(slurm.local_rank()),
        GROUP_RANK=str(slurm.node_rank()),
        LOCAL_WORLD_SIZE=str(tasks // trainer.num_nodes),
    )
    join_torchrun()


def gather[Result](value: Result) -> list[Result]:
    """Every rank's value, in rank order."""
    if _size == 1:
        return [value]
    import torch.distributed as dist

    values: list[Any] = [None] * _size
    dist.all_gather_object(values, value)
    return values


def once[Result](work: Callable[[], Result]) -> Result:
    """Run `work` on the first rank, as if it were the only one. All ranks get its result or its error."""
    if _size == 1:
        return work()
    result: Any = None
    failure: BaseException | None = None
    if rank() == 0:
        try:
            with _alone():
                result = work()
        except (UserError, Interrupted) as error:
            failure = error
        except Exception as error:
            gather((None, UserError(f"The first rank failed: {error!r}")))
            raise
    result, failure = gather((result, failure))[0]
    if failure:
        raise failure
    return result


@contextmanager
def _alone() -> Iterator[None]:
    global _size
    before, _size = _size, 1
    try:
        yield
    finally:
        _size = before
