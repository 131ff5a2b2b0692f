import json

import pytest

from watchbill.agents import Bot, Carapace, Catalogue, Settings, Skill, Template, check_config

EVERY_BOT_KEY = """
id: harbourmaster
name: Harbourmaster
model: ollama/qwen3
system_prompt: You keep the berth list.
base_prompt: true
persona: true
local_tools: [file, get_skill]
client_tools: []
mcp_servers: []
pinned_tools: [file]
tool_retrieval: true
tool_similarity_threshold: 0.40
skills: [tides, {id: bots/harbourmaster/own, mode: on-demand, similarity_threshold: null}]
carapaces: [planner]
delegate_bots: ["*"]
cross_workspace_access: false
fallback_models: [{model: b, provider_id: null}]
memory_scheme: workspace-files
history_mode: structured
context_compaction: true
compaction_interval: 20
compaction_keep_turns: 5
compaction_model: c
context_pruning: off
context_pruning_keep_turns: 2
tool_result_config: {enabled: true, threshold: 9, model: m, max_tokens: 9, exclude_tools: [file]}
audio_input: native
display_name: H
avatar_url: null
integration_config: {slack: {icon: x}}
workspace:
  enabled: true
  type: docker
  timeout: 30
  max_output_bytes: 999
  docker: {image: python:3.12-slim}
  host: {root: x}
  indexing: {enabled: true, patterns: ["*.md"], top_k: 3, watch: true, cooldown_seconds: 1, segments: []}
host_exec: {enabled: false}
filesystem_indexes: []
memory: {enabled: true}
model_provider_id: mine
model_params: {temperature: 0.2, max_tokens: 9, frequency_penalty: 0, presence_penalty: 0, reasoning_effort: low}
"""

FOLDER = {
    ".env": "API_KEY=a-key\nCOMPACTION_INTERVAL=20\nJWT_SECRET=x\nCOMPACTON_MODEL=m\nINTEGRATION_DIRS=more\n",
    "bots/h.yaml": EVERY_BOT_KEY,
    "bots/harbourmaster/skills/own.md": "Own.",
    "skills/tides.md": "---\nname: [broken\n---\nTides.",
    "carapaces/planner/carapace.yaml": "includes: [more/radio/calls]\nrequires: {tools: [fiel]}\ndelegates: [{id: qa}]",
    "carapaces/planner/skills/plan.md": "Plan.",
    "prompts/deep/board.md": "---\ntags: a, b\ncompatible_integrations: radio\nmc_min_version: 1.10\n---\nBoard.",
    "more/radio/carapaces/calls.yaml": "name: no",
    "more/radio/carapaces/x/skills/deep.md": "Deep.",
    "more/radio/skills/channels.md": "Sixteen.",
    "more/_off/skills/hidden.md": "Hidden.",
}


def test_a_folder_in_spindrels_layout_loads_under_its_ids(files):
    files(FOLDER)
    catalogue = Catalogue(Settings.load())
    assert {"tides", "bots/harbourmaster/own", "carapaces/planner/plan", "more/radio/channels"} < {
        *catalogue.all(Skill)
    }
    assert catalogue.get(Skill, "more/radio/carapaces/x/deep").name == "Deep"
    assert catalogue.get(Skill, "tides").content == "Tides."
    assert catalogue.get(Carapace, "more/radio/calls").name == "no"
    assert catalogue.get(Bot, "harbourmaster").context_pruning is False
    template = catalogue.get(Template, Template.id_of("prompts/deep/board"))
    assert template.all_tags == ["a", "b", "integration:radio", "mc_min_version:1.10"]


def test_check_counts_the_folder_and_names_all_that_has_no_effect(files, config, watchbill):
    files(FOLDER)
    report = watchbill("check", "--config", config, "--json").json
    assert report["loaded"] == {
        "bots": 1,
        "carapaces": 2,
        "skills": 5,
        "workflows": 0,
        "templates": 1,
        "integrations": 1,
    }
    assert report["errors"] == []
    warnings = "\n".join(report["warnings"])
    for expected in [
        "h.yaml:7: the key 'persona' is not supported",
        "h.yaml:37: the key 'docker' is not supported",
        "tides.md:3: broken YAML",
        "'fiel' is not among the tools, and is skipped. Did you mean 'file'?",
        "JWT_SECRET is not supported",
        "COMPACTON_MODEL is not supported. Did you mean 'COMPACTION_MODEL'?",
    ]:
        assert expected in warnings
    assert "unknown key" not in warnings
    assert "COMPACTION_INTERVAL is" not in warnings


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("bots/b.yaml", "skills:\n  - id: a\n    mode: pined\n", "b.yaml:3: skills.0.mode: Input should be 'pinned'"),
        ("carapaces/c.yaml", "name: c\nincludes: {a: b}\n", "c.yaml:2: includes: "),
        ("integrations/i/setup.py", "x = 1\nSETUP = {}[x]\n", "setup.py:2: KeyError"),
        ("integrations/i/setup.py", "SETUP = {\n", "setup.py:1: SyntaxError"),
        (".env", "COMPACTION_INTERVAL=soon", "COMPACTION_INTERVAL is wrong"),
    ],
)
def test_an_error_names_its_file_and_line(files, name, text, problem):
    files({name: text})
    [error] = check_config().errors
    assert problem in error


def test_a_typo_deep_in_a_file_gets_the_nearest_key(files):
    files(
        {
            "bots/b.yaml": "Name: B\nskills:\n  - id: carapaces/qa/write-tests\n    mod: rag\n"
            "workspace:\n  indexing: {topk: 1}"
        }
    )
    assert [warning.partition("b.yaml:")[2] for warning in check_config().warnings] == [
        "4: unknown key 'mod'. Did you mean 'mode'?",
        "6: unknown key 'topk'. Did you mean 'top_k'?",
    ]


def test_what_ships_with_watchbill_is_sound():
    from watchbill.agents.catalogue.folder import STARTER

    report = check_config(STARTER)
    assert (report.errors, report.warnings) == ([], [])
    assert (report.loaded["bots"], report.loaded["carapaces"] >= 2, report.loaded["templates"] >= 2) == (3, True, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "a: &a [x, x]\n"
            + "".join(f"{'a' * (n + 1)}: &{'a' * (n + 1)} [*{'a' * n}, *{'a' * n}]\n" for n in range(1, 40)),
            "holds over",
        ),
        ("skills: &own [*own]", "nested over"),
        ("name: " + "x" * 2**20, "larger than 1,048,576 bytes"),
    ],
    ids=["aliases", "cycle", "size"],
)
def test_a_file_past_a_limit_is_refused_and_harms_no_other(files, config, text, cause):
    files({"bots/vast.yaml": text, "bots/small.yaml": "name: Small"})
    report = check_config(config)
    assert (cause in report.errors[0], report.loaded["bots"]) == (True, 1)


def test_only_settings_that_nothing_reads_are_called_unsupported(files, config, watchbill):
    settings = "EMBEDDING_MODEL=m\nTIDES_KEY=k\nJWT_SECRET=s"
    files({".env": settings, "mcp.yaml": "tides: {url: 'http://localhost/mcp', api_key: '${TIDES_KEY}'}"})
    [warning] = json.loads(watchbill("check", "--config", config, "--json").stdout)["warnings"]
    assert "JWT_SECRET is not supported" in warning


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("bots/a.yaml", "name: A\nbase_prompt: !!bool maybe", "a.yaml:2: broken YAML: this is no bool"),
        ("bots/a.yaml", f"name: &long {'x' * 40_000}\nskills: [{'*long, ' * 900}]", "32,000,000 characters"),
        (
            "tools/a.py",
            "from watchbill.agents import register\nregister({'parameters': {'type': 'dict'}})(id)",
            "'dict'",
        ),
        ("tool_policies.yaml", "- {conditions: {arguments: {a: {pattern: 'a{99999999999}'}}}}", "too large"),
    ],
    ids=["tag", "aliases", "schema", "pattern"],
)
def test_what_a_library_cannot_take_is_that_files_error(config, name, text, cause):
    (config / ".env").write_text("TOOL_DIRS=~no-such-user")
    (config / name).parent.mkdir(exist_ok=True)
    (config / name).write_text(text)
    [error] = check_config(config).errors
    assert cause in error


def test_a_key_given_in_two_letter_cases_and_a_broken_price_list_are_named(config):
    (config / "bots/a.yaml").write_text("model: one\nModel: two")
    (config / "prices.yaml").write_text("mine: {input: free}")
    report = check_config(config)
    assert "a.yaml:1: overruled key 'model'" in report.warnings[0]
    assert "prices.yaml:1: the price of mine is wrong" in report.errors[0]
