import pytest

from support.frameworks import variables_for
from support.stand_in_model import StandInModel


@pytest.fixture
def model(monkeypatch, configure):
    with StandInModel() as model:
        for name, value in variables_for(model).items():
            monkeypatch.setenv(name, value)
        yield model
