import pytest
from kafka_rig import CLIENTS, Rig


@pytest.fixture(params=CLIENTS)
def rig(request, broker, tmp_path):
    rig = Rig(broker, request.param, tmp_path)
    yield rig
    rig.close()


@pytest.fixture(params=[[], ["--exactly-once"]], ids=["at-least-once", "exactly-once"])
def delivery(request):
    return request.param
