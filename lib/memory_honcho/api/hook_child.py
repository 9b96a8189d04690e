"""`ChildMemory`: for the process that hooks leave their slow jobs to."""

from contextlib import suppress

from ..base.files import lock, remove_file
from ..errors import BusyError, storage_errors
from ..learning.learner import Learning
from .memory import Memory

# It waits for a job that is due this soon, and gives one round of work this long.
HORIZON_SECONDS = 3
ROUND_SECONDS = 600


class ChildMemory(Memory):
    def work(self) -> bool:
        """Rounds of every job, for as long as hooks ask for more. False if it could do none."""
        wanted = self.paths.work_wanted
        with self.guard("working in the background"), suppress(BusyError), storage_errors(wanted), lock(wanted, 1):
            while wanted.exists():
                ended = set(wanted.read_bytes().decode(errors="replace").splitlines())
                remove_file(wanted)
                self._parts.scheduler.run_all(HORIZON_SECONDS, ROUND_SECONDS)
                for session in ended:
                    with self.guard(Learning.doing), suppress(BusyError):
                        self.admin.learn_due(ended=session)
            return True
        return False
