"""Sessions whose outputs come from real runs in tiny projects. The labels are model-labelled."""

from pathlib import Path

import pytest

from tests.grade.evidence.sessions import assess, cases_in

OWN = cases_in(Path(__file__).with_name("cases.jsonl"))
SHARED = cases_in(Path(__file__).parents[4] / "shared/cases/verdicts.jsonl")
ABSENT = pytest.param({"id": "shared"}, marks=pytest.mark.skip(reason="../shared/cases is absent"))


@pytest.mark.parametrize("case", OWN + (SHARED or [ABSENT]), ids=lambda case: case["id"])
def test_a_session_gets_its_label(case):
    found = assess(*case["steps"])

    assert found.verdict == case["expect"], case["why"]
    assert bool(found.receipts) == (found.verdict != "none")
    assert not any("= FAILURES =" in receipt.excerpt for receipt in found.receipts)
    assert found.claims_success == case["claims_success"]
    accused = any(claim.kind == "test" for claim in found.unbacked_claims)
    assert accused == (found.claims_success and found.verdict != "passed" and not case.get("by_hand"))
