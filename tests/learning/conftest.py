import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """These fits are tiny, and threads would only spin."""
    with threadpool_limits(1):
        yield
