import pytest


@pytest.fixture(autouse=True)
def node(program):
    program("npm")
