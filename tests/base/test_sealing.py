from hypothesis import given
from hypothesis import strategies as st

from memory_honcho.base.sealing import seal, secret_at, unseal
from support.helpers import spawn


@given(st.binary(max_size=200))
def test_only_the_same_secret_opens_what_is_sealed(data):
    sealed = seal(b"one", data)
    assert sealed == seal(b"one", data) != seal(b"other", data)
    assert unseal(b"one", sealed) == data
    assert unseal(b"other", sealed) is None
    assert unseal(b"one", sealed[4:]) is None


def test_those_who_race_for_a_secret_get_the_same(tmp_path):
    tasks = [spawn(lambda: secret_at(tmp_path / "secret")) for _ in range(16)]
    assert len({task.result() for task in tasks}) == 1
    assert secret_at(tmp_path / "secret") != secret_at(tmp_path / "other")
