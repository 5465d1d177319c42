import pytest


@pytest.fixture(params=[False, True], ids=["one moment", "samples"])
def watched(request):
    return request.param
