"""Every module or package here but `shared` is a host, and none has memory logic of its own.

A host's description is the `HOST` of its file, or of its folder's `description.py`: see `shared/host.py`. A host with
hooks is one file, as `codex.py` is: see `shared/hooks.py`.
"""

from pkgutil import iter_modules

# As `--host` has them.
NAMES = tuple(sorted(found.name.replace("_", "-") for found in iter_modules(__path__) if found.name != "shared"))
