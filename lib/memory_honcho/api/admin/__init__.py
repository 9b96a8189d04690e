"""`memory.admin`: the operator's API. The command line only parses, calls this and prints."""

from .backing_up import BackingUp
from .browsing import Browsing
from .checking import Checking
from .delivering import Delivering
from .forgetting import Forgetting
from .noting import Noting
from .renaming import Renaming
from .transferring import Transferring


class Admin(Checking, Browsing, Noting, Forgetting, Renaming, BackingUp, Transferring, Delivering):
    """It sees everybody's memory. Unlike a turn's calls, these raise `MemoryHonchoError`."""
