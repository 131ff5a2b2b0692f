import pytest

from watchbill.agents import Bot, Catalogue, Settings
from watchbill.base.errors import WatchbillError

BOT = "id: harbour\nname: Capitaine é\nmodel: ollama/qwen3\nsystem_prompt: |\n  One.\n  Two.\nlocal_tools: [file]\n"


def bots(config, **files):
    for name, text in files.items():
        (config / "bots" / f"{name}.yaml").write_bytes(text.encode())
    return Catalogue(Settings.load())


@pytest.mark.parametrize("text", [BOT, "\ufeff" + BOT.replace("\n", "\r\n"), f"---\n{BOT}workspace:\n"])
def test_a_bot_loads_however_its_file_was_saved(config, text):
    bot = bots(config, any=text).get(Bot, "harbour")
    assert (bot.name, bot.model, bot.system_prompt) == ("Capitaine é", "ollama/qwen3", "One.\nTwo.")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("id: x\nlocal_tools: [file\nname: X\n", r"x\.yaml:3: broken YAML"),
        ("id: x\nname: A\nname: B\n", r"x\.yaml:3: .*'name' is given twice"),
        ("id: x\nworkspace:\n  timeout: soon\n", r"x\.yaml:3: workspace.timeout: .*number"),
        ("- id: x\n", r"x\.yaml:1: a bot is a map"),
        ("name: X\nid: ../x\n", r"x\.yaml:2: id: "),
    ],
)
def test_a_broken_file_names_its_line_and_harms_no_other_bot(config, text, problem):
    loaded = bots(config, x=text, harbour=BOT)
    with pytest.raises(WatchbillError, match=problem):
        loaded.get(Bot, "x")
    assert {"default", "harbour"} <= loaded.all(Bot).keys()


def test_a_broken_default_bot_is_not_replaced_in_silence(config):
    with pytest.raises(WatchbillError, match=r"default\.yaml:1"):
        bots(config, default="model: a: b").get(Bot, "default")


def test_misspellings_get_the_nearest_name(config):
    loaded = bots(config, harbour=BOT + "sytem_prompt: x\n")
    with pytest.raises(WatchbillError, match="Did you mean 'harbour'"):
        loaded.get(Bot, "harbor")
    assert loaded.warnings() == [
        f"{config}/bots/harbour.yaml:8: unknown key 'sytem_prompt'. Did you mean 'system_prompt'?"
    ]


def test_settings_come_from_the_config_folder_and_prefixed_variables_only(config, monkeypatch, tmp_path):
    (config / ".env").write_bytes(
        b"\xef\xbb\xbfllm_base_url = http://a/v1 \r\n\r\nexport DEFAULT_MODEL='m' # c\r\nLLM_TIMEOUT=1\r\n"
    )
    (tmp_path / ".env").write_text("API_KEY=the-projects-own")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("API_KEY", "the-shells-own")
    monkeypatch.setenv("WATCHBILL_LLM_TIMEOUT", "7")
    settings = Settings.load()
    assert (settings.litellm_base_url, settings.default_model, settings.llm_timeout) == ("http://a/v1", "m", 7)
    assert settings.api_key == ""
    assert settings.server_key() == settings.server_key()
    assert settings.key_file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("TIMEZONE=Mars/Olympus", "TIMEZONE is wrong"),
        ("LITELLM_BASE_URL=localhost:4000", "must begin with http"),
        ("OPENAI_API_KEY=“sk-1”", "OPENAI_API_KEY is wrong"),
        ("API_KEY secret", r"\.env:3: this line is not a setting"),
    ],
)
def test_a_wrong_setting_is_named(config, line, problem):
    (config / ".env").write_text(f"# Mine\n\n{line}\n")
    with pytest.raises(WatchbillError, match=problem):
        Settings.load()
