"""A fit from start to end, the same under every interface.

One machine: `fit_locally`. A driver that workers can reach: `drive` there, and `work` on each worker. No such driver:
`host_and_work` on rank 0, `work` on the others, and `with_retries` around whatever starts them.
"""

from emberboost.job.checkpoints import ArrowFolder, Folder
from emberboost.job.driver import Crew, access_for, drive, with_retries
from emberboost.job.hosting import host_and_work
from emberboost.job.local import fit_locally
from emberboost.job.queueing import SlotQueue
from emberboost.job.resources import gpu_in_turn, machine_memory, resources_for
from emberboost.job.supervisor import Supervisor
from emberboost.job.worker import Assignment, work

__all__ = [
    "ArrowFolder",
    "Assignment",
    "Crew",
    "Folder",
    "SlotQueue",
    "Supervisor",
    "access_for",
    "drive",
    "fit_locally",
    "gpu_in_turn",
    "host_and_work",
    "machine_memory",
    "resources_for",
    "with_retries",
    "work",
]
