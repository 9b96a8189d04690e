"""What an import has to keep for every line it has read, in 12 bytes a line where a dict would take over 100."""

from collections import defaultdict
from hashlib import blake2b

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
