import signal

import anyio
import pytest

from tests.fleet.processes import serving
from watchbill import fleet
from watchbill.base.errors import WatchbillError
from watchbill.testing import ScriptedModel

pytestmark = pytest.mark.usefixtures("cache")


def faults():
    return {check.name: check for check in anyio.run(fleet.diagnose_fleet).checks if check.status == "failed"}


def test_each_fault_is_named_with_its_remedy(watchbill):
    assert faults() == {}
    with ScriptedModel() as gone:
        anyio.run(fleet.attach_server, "attic", gone.url)
    damaged = fleet.registry_folder() / "measurements/damaged.yaml"
    damaged.parent.mkdir(parents=True)
    damaged.write_text("schema: 1")
    assert set(faults()) == {"registry", "server attic"}
    assert all(check.next_step for check in faults().values())
    assert "damaged.yaml:1" in watchbill("fleet", "doctor", status=1).stdout


def test_a_bad_setting_is_a_fault(monkeypatch):
    monkeypatch.setenv("WATCHBILL_FLEET_USD_PER_HOUR", "nan")
    assert "FLEET_USD_PER_HOUR" in faults()["set-up"].detail


def test_health_tells_an_absent_fleet_from_a_hung_one():
    with pytest.raises(WatchbillError, match="No fleet runs"):
        anyio.run(fleet.fleet_health)
    with serving() as own:
        assert anyio.run(fleet.fleet_health).contracts == fleet.CONTRACTS
        own.process.send_signal(signal.SIGSTOP)
        try:
            assert "does not answer" in faults()["server"].detail
        finally:
            own.process.send_signal(signal.SIGCONT)
