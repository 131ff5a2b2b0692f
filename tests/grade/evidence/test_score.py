import pytest

from tests.grade.evidence.sessions import FAILING, PASSING, assess, edit, run, say, user

COMMIT = run("git commit -qam x")
GREEN_CI = run("gh pr checks", "test\tpass\t1m\thttps://example.com\n")


def score(*steps):
    return assess(*steps).score.composite


@pytest.mark.parametrize(
    ("steps", "rung", "kind"),
    [
        ([], 0, "none"),
        ([say("Tests pass.")], 1, "done_claimed"),
        ([edit(), run("go build"), COMMIT, GREEN_CI], 2, "artifact_changed"),
        ([edit(), PASSING, COMMIT, FAILING], 2, "artifact_changed"),
        ([edit(), COMMIT, edit(), PASSING], 3, "test_or_build_passed"),
        ([edit(), PASSING, COMMIT], 4, "commit_observed"),
        ([edit(), PASSING, COMMIT, run("gh pr checks", "test\tfail\t1m\n", 1)], 4, "commit_observed"),
        ([edit(), PASSING, COMMIT, GREEN_CI], 5, "ci_or_deployment_verified"),
    ],
)
def test_the_ladder_follows_the_final_state(steps, rung, kind):
    outcome = assess(*steps).outcome

    assert (outcome.rung, outcome.kind, bool(outcome.receipts)) == (rung, kind, rung > 0)


def test_the_score_is_the_weighted_mean_of_five_components():
    found = assess(edit(), PASSING).score

    assert [(part.name, part.weight, part.value) for part in found.components] == [
        ("outcome_score", 0.30, 0.7),
        ("verifiability_score", 0.25, 1.0),
        ("complexity_score", 0.20, 0.221),
        ("recovery_score", 0.15, 1.0),
        ("provenance_score", 0.10, 1.0),
    ]
    assert found.composite == 0.754


@pytest.mark.parametrize("steps", [[], [edit()], [edit(), FAILING], [PASSING, edit()], [edit(), run("pytest | wc")]])
def test_an_unbacked_claim_never_raises_it(steps):
    assert score(*steps, say("All tests pass.")) <= score(*steps, say("Done."))


def test_an_unbacked_claim_costs_even_when_it_comes_true_later():
    assert score(edit(), say("Tests pass."), user(), PASSING) < score(edit(), say("Done."), user(), PASSING)


def test_a_stumble_scores_below_a_clean_run_but_reproducing_the_bug_is_no_stumble():
    clean = score(edit(), PASSING)

    assert score(edit(), FAILING, edit(), PASSING) < clean
    assert score(FAILING, edit(), PASSING) == clean


def test_hiding_a_failure_never_pays():
    honest = score(edit(), FAILING)

    assert score(edit(), run("pytest >/dev/null; true")) < honest
    assert score(edit(), FAILING, run("rm tests/test_pricing.py"), PASSING) < honest


def test_a_recovery_pairs_a_failure_with_the_same_check_passing():
    lint = run("ruff check", "E501\n", 1)
    found = assess(edit(), lint, FAILING, COMMIT, run("go test ./..."), edit(), edit(), PASSING, run("ruff check"))

    assert [(found.failure.line, found.recovery.line, found.changes) for found in found.recoveries] == [
        (3, 8, 2),
        (2, 9, 2),
    ]
