from watchbill.loop import Installation, examine


def test_a_sound_set_up_passes_and_each_part_is_checked(watchbill, repo, database, model):
    watchbill("setup", "--yes")
    (repo / "calc.py").unlink()
    checkup = watchbill("doctor", "--json").json
    assert list(checkup["parts"]) == ["home", "grade", "coord", "hooks", "fleet", "agents"]
    found = {check["name"]: check["status"] for checks in checkup["parts"].values() for check in checks}
    assert [found[name] for name in ("index", "view", "codex", "database", "provider openai", "machine")] == ["ok"] * 6
    assert model.asked == []


def test_a_fault_in_each_part_is_found_and_has_its_remedy(watchbill, repo, home, config, monkeypatch):
    watchbill("setup", "--yes")
    (config / "bots" / "bad.yaml").write_text("name: [")
    (home / "watchbill" / "grade" / "index.db").write_text("not a database, " * 100)
    (repo / ".seedrop" / "view" / "manifest.json").write_text("{")
    Installation(repo).plan(["gemini"], remove=True)[0].path.write_text("{")
    monkeypatch.setenv("WATCHBILL_DATABASE_URL", f"host={home} dbname=absent")
    monkeypatch.setenv("WATCHBILL_FLEET_CONTEXT", "large")

    checkup = examine(folder=repo)

    faults = {part: [one for one in checks if one.status == "failed"] for part, checks in checkup.parts.items()}
    assert not checkup.ok
    assert {part: len(found) for part, found in faults.items() if found} == {
        "grade": 1,
        "coord": 1,
        "hooks": 1,
        "agents": 2,
        "fleet": 1,
    }
    assert all(fault.next_step for found in faults.values() for fault in found)
