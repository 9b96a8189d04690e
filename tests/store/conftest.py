import pytest


@pytest.fixture
def outage(fake):
    """A released home's Honcho gives nothing and takes nothing, so whatever is found is the home's."""
    fake.fail(503)
