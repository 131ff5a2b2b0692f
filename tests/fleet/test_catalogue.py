import pytest

from watchbill.base.errors import WatchbillError
from watchbill.fleet.catalogue import read_catalogue
from watchbill.fleet.models.starters import starters


def test_there_are_three_starters_each_under_5_gb():
    assert [variant.starter for variant in starters()] == [1, 2, 3]
    assert max(variant.download.value for variant in starters()) < 5e9


def test_spacepilots_model_files_load(shared):
    variant = read_catalogue(shared / "data/registry/models")["minicpm5-2b-bf16"]
    assert (variant.repo, variant.working_set.value) == ("openbmb/MiniCPM5-2B", 5_494_538_240)


def test_a_bare_number_is_refused_with_its_file_and_field(tmp_path):
    (tmp_path / "skiff.yaml").write_text("schema: 1\nvariants: [{id: s, name: S, repo: a/s, download: 5}]")
    with pytest.raises(WatchbillError, match=r"skiff\.yaml.*variants\[0\]\.download"):
        read_catalogue(tmp_path)
