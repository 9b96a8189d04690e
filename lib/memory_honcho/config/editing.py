"""Changes `settings.yaml`, and keeps the user's comments and order. For commands, not for slots."""

import io
from collections.abc import Mapping
from typing import Any

from ..base.files import FORMAT_VERSION, replace_file
from .paths import Paths
from .settings import Settings
from .sources import read_first, read_values, setting_name


def own_values(paths: Paths) -> dict[str, Any]:
    values = read_values(read_first(paths.settings), str(paths.settings))
    return {setting_name(name): value for name, value in values.items()}


def edited(paths: Paths, changes: Mapping[str, Any]) -> bytes:
    """The file as it would be. A value of None takes the setting out."""
    from ruamel.yaml import YAML  # Slow to import, and most commands never need it.

    own_values(paths)  # A file that cannot be read is refused, not overwritten.
    yaml, raw, text = YAML(), read_first(paths.settings), io.BytesIO()
    yaml.preserve_quotes = yaml.allow_duplicate_keys = True
    document = yaml.load(raw)
    if not document:
        document = yaml.load(raw + f"\nversion: {FORMAT_VERSION}\n".encode() * (document is None)) or {}
    for name, value in changes.items():
        for spelling in [key for key in document if setting_name(str(key)) == name and (key != name or value is None)]:
            del document[spelling]
        if value is not None:
            typed = getattr(Settings.model_validate({name: value}), name)
            document[name] = typed if isinstance(typed, int | float) else value
    document.setdefault("version", FORMAT_VERSION)
    yaml.dump(document, text)
    return text.getvalue().lstrip(b"\n")


def save(paths: Paths, changes: Mapping[str, Any]) -> None:
    if changes:
        replace_file(paths.settings, [edited(paths, changes)])
