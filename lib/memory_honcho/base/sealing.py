"""Hides short data from whoever lacks a secret, with the standard library alone, since hosts have no cipher.

It is the SIV construction: a keyed digest of the data authenticates it, and also seeds the stream that hides it. So
the same data always seals to the same text, and can be looked up.
"""

import base64
import hashlib
import hmac
import secrets
from pathlib import Path

from ..errors import storage_errors
from .files import lock, replace_file

TAG_BYTES = 16
LOCK_SECONDS = 5


def seal(secret: bytes, data: bytes) -> str:
    tag = _tag(secret, data)
    return base64.b64encode(tag + _masked(secret, tag, data)).decode()


def unseal(secret: bytes, sealed: str) -> bytes | None:
    """None unless it was sealed with this secret, and is unchanged."""
    try:
        raw = base64.b64decode(sealed)
    except ValueError:
        return None
    tag = raw[:TAG_BYTES]
    data = _masked(secret, tag, raw[TAG_BYTES:])
    return data if hmac.compare_digest(tag, _tag(secret, data)) else None


def _tag(secret: bytes, data: bytes) -> bytes:
    return hmac.digest(secret, data, "sha256")[:TAG_BYTES]


def _masked(secret: bytes, tag: bytes, data: bytes) -> bytes:
    stream = hashlib.shake_256(secret + tag).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))


def secret_at(path: Path) -> bytes:
    """The secret in this file, which is made on first use. Processes that race all end up with the same one."""
    with storage_errors(path):
        if not path.exists():
            with lock(path, LOCK_SECONDS, optional=True):
                if not path.exists():
                    replace_file(path, [secrets.token_hex(32).encode()])
        return path.read_bytes().strip()
