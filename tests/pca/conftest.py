import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """These matrices are small, so further threads would only spin on the cores of other tests."""
    with threadpool_limits(1):
        yield
