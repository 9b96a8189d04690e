"""Changes `settings.yaml`, and keeps the user's comments and order. For commands, not for slots."""

import io
from collections.abc import Callable, Mapping
from typing import Any

from ..base.files import FORMAT_VERSION, replace_file
from ..errors import InputError
from .definitions import Settings
from .paths import Paths
from .sources import (
    Configuration,
    SettingsReader,
    checked,
    known_name,
    load,
    read_first,
    read_values,
    setting_name,
    with_plain_spaces,
)


def own_values(paths: Paths) -> dict[str, Any]:
    values = read_values(read_first(paths.settings), str(paths.settings))
    return {setting_name(name): value for name, value in values.items()}


def edited(paths: Paths, changes: Mapping[str, Any]) -> bytes:
    """The file as it would be. A value of None takes the setting out."""
    from ruamel.yaml import YAML  # Slow to import, and most commands never need it.

    own_values(paths)  # A file that cannot be read is refused, not overwritten.
    raw = with_plain_spaces(read_first(paths.settings))
    yaml = YAML()
    yaml.preserve_quotes = yaml.allow_duplicate_keys = True
    document = yaml.load(raw)
    if document is None:  # Comments are kept only where there is a setting.
        document = yaml.load(raw + f"\nversion: {FORMAT_VERSION}\n".encode())
    document = document or {}
    for name, value in changes.items():
        for spelling in list(document):
            if setting_name(str(spelling)) == name and (spelling != name or value is None):
                del document[spelling]
        if value is not None:
            typed = getattr(Settings.model_validate({name: value}), name)
            document[name] = typed if isinstance(typed, int | float) else value
    document.setdefault("version", FORMAT_VERSION)
    text = io.BytesIO()
    yaml.dump(document, text)
    return text.getvalue().lstrip(b"\n")


def save(paths: Paths, changes: Mapping[str, Any]) -> None:
    if changes:
        replace_file(paths.settings, [edited(paths, changes)])
        SettingsReader(paths).read()  # These are the last good ones now.


def change(
    paths: Paths, typed: str, value: str | None, approve: Callable[[Settings, Settings], None]
) -> tuple[str, Configuration, Configuration]:
    """Set a setting or one entry of a map or, with None, unset it. Returns its name, and all before and after.

    `approve` sees the settings before and after, and raises to leave them as they are.
    """
    before = load(paths)
    own = own_values(paths)
    typed, _, entry = typed.partition(".")
    name = typed.lower() if value is None and typed.lower() in own else known_name(typed)  # A stray key can go.
    new: Any = value
    if entry:
        if name not in ("peers", "headers"):
            raise InputError(f"{name} has no entries. Set it whole.")
        entries = own[name] if isinstance(own.get(name), dict) else {}
        new = {key: item for key, item in (entries | {entry: value}).items() if item is not None} or None
    changes = {name: None if new is None else checked(name, new)[1]}
    after = load(paths, own=edited(paths, changes))
    new_problems = [problem for problem in after.problems if problem not in before.problems]
    if new_problems:
        raise InputError(" ".join(new_problems))
    approve(before.settings, after.settings)
    save(paths, changes)
    return name, before, after
