import pytest
from kafka_rig import CLIENTS, Rig

DELIVERIES = [(), ("--exactly-once",)]


@pytest.fixture(params=CLIENTS)
def rig(request, broker, tmp_path):
    rig = Rig(broker, request.param, tmp_path)
    yield rig
    rig.close()


@pytest.fixture
def rigs(broker, tmp_path_factory):
    """Each client with each kind of delivery, for tests so long that they had better share the waiting."""
    made = {Rig(broker, client, tmp_path_factory.mktemp("rig")): each for client in CLIENTS for each in DELIVERIES}
    yield made
    for rig in made:
        rig.close()


@pytest.fixture
def exact_rigs(rigs):
    return {rig: delivery for rig, delivery in rigs.items() if delivery}


@pytest.fixture(params=DELIVERIES, ids=["at-least-once", "exactly-once"])
def delivery(request):
    return request.param
