import base64
import json

import pytest

from watchbill.base.errors import WatchbillError
from watchbill.base.node_key import key_id
from watchbill.fleet.profile import GIB, system_id

KNOWN = {
    "version": 1,
    "algorithm": "Ed25519",
    "key_id": "v1:sha256:56475aa75463474c0285df5dbf2bcab73da651358839e9b77481b2eab107708c",
    "public_key": "A6EHv_POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg",
    "private_key": base64.urlsafe_b64encode(bytes(range(32))).decode().rstrip("="),
}


@pytest.fixture
def identity(home):
    key_id()
    return home / "watchbill/identity/identity.json"


def test_the_profile_names_this_node(watchbill):
    profile = watchbill("fleet", "profile", "--json").json
    assert profile["key_id"] == key_id()
    assert 1 <= profile["usable_cores"] <= profile["cpu_cores"]
    assert 0 < profile["memory_limit_bytes"] < profile["memory_total_bytes"]
    assert profile["system_id"] in watchbill("fleet", "profile").stdout


@pytest.mark.parametrize(
    ("chip", "memory", "expected"),
    [
        ("Apple M1 Max", 32 * GIB, "apple-m1-max-32gb"),
        ("Intel(R) Core(TM) i5-6200U CPU @ 2.30GHz", 16618094592, "intel-r-core-tm-i5-6200u-cpu-2-30ghz-15gb"),
        ("AMD Ryzen 9 7950X 16-Core Processor", 62.5 * GIB, "amd-ryzen-9-7950x-16-core-processor-62gb"),
        ("x86_64", 0, "x86-64"),
    ],
)
def test_system_ids_are_spacepilots(chip, memory, expected):
    assert system_id(chip, memory) == expected


def test_spacepilots_key_keeps_its_id(identity):
    identity.write_text(json.dumps(KNOWN))
    assert key_id() == KNOWN["key_id"]


@pytest.mark.parametrize(
    "text", ["", json.dumps(KNOWN | {"key_id": "v1:sha256:0"}), json.dumps(KNOWN | {"version": 2})]
)
def test_a_bad_key_file_is_an_error_and_is_kept(identity, text):
    identity.write_text(text)
    with pytest.raises(WatchbillError, match="cannot be used"):
        key_id()
    assert identity.read_text() == text


def test_a_key_that_others_can_read_is_refused(identity):
    identity.chmod(0o644)
    with pytest.raises(WatchbillError, match="other users"):
        key_id()
