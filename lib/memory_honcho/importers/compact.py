"""Knowing what an import has met before, in 12 bytes a line where a dict would take over 100."""

from collections import defaultdict
from hashlib import blake2b

from ..base.text import fingerprint
from ..model.records import Record

WINDOW_SECONDS = 600
_KEY, _NUMBER = 8, 4


class CompactMap:
    """From text to a number, which is 0 until it is set. Only a digest of the text is kept."""

    def __init__(self) -> None:
        self._buckets: defaultdict[bytes, bytearray] = defaultdict(bytearray)

    def __getitem__(self, text: str) -> int:
        bucket, _, start = self._find(text)
        return int.from_bytes(bucket[start + _KEY : start + _KEY + _NUMBER])

    def __setitem__(self, text: str, number: int) -> None:
        bucket, key, start = self._find(text)
        bucket[start : start + _KEY + _NUMBER] = key + number.to_bytes(_NUMBER)

    def count(self, text: str) -> int:
        """Add one, and return how many there were before."""
        bucket, key, start = self._find(text)
        before = int.from_bytes(bucket[start + _KEY : start + _KEY + _NUMBER])
        bucket[start : start + _KEY + _NUMBER] = key + (before + 1).to_bytes(_NUMBER)
        return before

    def _find(self, text: str) -> tuple[bytearray, bytes, int]:
        """The bucket, the key, and where its entry is or would go."""
        digest = blake2b(text.encode(errors="surrogatepass"), digest_size=2 + _KEY).digest()
        bucket, key = self._buckets[digest[:2]], digest[2:]
        start = bucket.find(key)
        return bucket, key, len(bucket) if start < 0 else start


class Twins:
    """Knows a message that came in by another way, under another id.

    The package that Demiurge ships sent Honcho untagged copies of turns that are in the host's history too.
    """

    def __init__(self) -> None:
        self._waiting = CompactMap()

    def add(self, record: Record) -> None:
        self._waiting.count(_keys(record)[0])

    def take(self, record: Record) -> bool:
        """Whether the same words were added at about the same time. Each is the twin of one message only."""
        for key in _keys(record):
            waiting = self._waiting[key]
            if waiting:
                self._waiting[key] = waiting - 1
                return True
        return False


def _keys(record: Record) -> list[str]:
    words = f"{record.person} {record.role} {fingerprint(record.text)}"
    window = int(record.at // WINDOW_SECONDS)
    return [f"{words} {window + step}" for step in (0, -1, 1)]
