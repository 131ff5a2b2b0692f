import base64
import json
import os

import pytest
from msgspec.structs import replace

from watchbill.base.errors import WatchbillError
from watchbill.base.node_key import key_id
from watchbill.fleet import hardware, machine_profile, sign, verify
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
    with pytest.raises(WatchbillError, match="later watchbill" if '"version": 2' in text else "cannot be used"):
        key_id()
    assert identity.read_text() == text


def test_spacepilots_signature_is_ours(identity):
    identity.write_text(json.dumps(KNOWN))
    envelope = sign("picture", {"é": "a", "n": 1})
    assert (
        envelope.signature == "f99zzsCXzcqD6mAB8gIEOvfwNZrTQZxbpmK4JK9PkLJCFoJxGmvDLHt58CixFMaA_AdMeMjQ-oNxYa78nQg_DA"
    )
    assert verify(envelope, "picture") == {"n": 1, "é": "a"}
    for forged, kind in [
        (envelope, "table"),
        (replace(envelope, payload={"n": 2, "é": "a"}), "picture"),
        (replace(envelope, key_id="v1:sha256:0"), "picture"),
        (replace(envelope, public_key="?"), "picture"),
    ]:
        with pytest.raises(WatchbillError, match="was not signed"):
            verify(forged, kind)


@pytest.mark.skipif(hardware.is_apple_silicon(), reason="it has no separate card")
def test_cards_are_part_of_the_system_id_and_count_only_if_llama_cpp_can_use_them(tmp_path, monkeypatch):
    plain = machine_profile()
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nfor card in 1 2; do echo 'NVIDIA GeForce RTX 4090, 24564'; done")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    profile = machine_profile()
    assert profile.system_id.endswith("gb-2x-nvidia-geforce-rtx-4090-24gb")
    assert (profile.backend, profile.memory_limit_bytes) == (plain.backend, plain.memory_limit_bytes)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/a/b", {"a/memory.max": "1000", "a/b/memory.max": "max", "a/b/cpu.max": "50000 100000"}),
        (
            "4:memory:/unmounted\n1:cpu,cpuacct:/",
            {
                "memory/memory.limit_in_bytes": "1000",
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_a_containers_limits_hold(tmp_path, groups, files):
    for name, text in ({f"sys/fs/cgroup/{name}": files[name] for name in files} | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (hardware.usable_memory(tmp_path), hardware.usable_cores(tmp_path)) == (1000, 1)


def test_a_key_that_others_can_read_is_refused(identity):
    identity.chmod(0o644)
    with pytest.raises(WatchbillError, match="other users"):
        key_id()
