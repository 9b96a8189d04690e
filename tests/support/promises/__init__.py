"""The stateful test of the promises Private and Durable.

`model` has what should be true, and knows nothing of the library. `household` has one home and the checks that follow
every step. Each other file has the rules of one subject: add a file, and name its class in `Promises`.
"""

from .importing import Importing
from .stating import Stating
from .talking import Talking
from .tidying import Tidying
from .troubles import Troubles


class Promises(Talking, Stating, Importing, Tidying, Troubles):
    pass
