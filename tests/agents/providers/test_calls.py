"""What each wire protocol must do, on each of them."""

import base64
import io
import random
import re
from uuid import UUID

import pytest
from PIL import Image

from watchbill.agents import ModelError
from watchbill.agents.attachments import Upload, keep_all, load
from watchbill.agents.catalogue.bot import Bot
from watchbill.base.errors import UsageError
from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio


def encoded(image, kind, **options):
    image.save(saved := io.BytesIO(), kind, **options)
    return base64.b64encode(saved.getvalue()).decode()


PNG = encoded(Image.new("RGB", (4, 4)), "PNG")
LOOK = call("file", operation="list", path=".").calls
chat_only = pytest.mark.parametrize("provider_type", ["openai-compatible"])


async def deltas(talk, kind):
    return "".join(event["delta"] for event in await talk.events(kind))


async def attach(talk, *uploads):
    channel = await talk.runtime.channels.open("default", client_id=talk.client_id)
    return await keep_all(talk.runtime, talk.runtime.catalogue.get(Bot, "default"), channel.id, list(uploads))


async def test_a_turn_streams_runs_its_tools_and_counts_tokens(talk, model, workspace, provider_type):
    (workspace / "tide.txt").write_text("high at noon\n")
    both = call("file", operation="read", path="tide.txt").calls + LOOK
    model.script += [Answer("Looking.", both, thinking="The file will say."), "It is high at noon, café ☕."]
    name = "global.anthropic.claude-sonnet-4-6" if provider_type == "bedrock" else "claude-sonnet-4-6"

    assert await talk.say("When is the tide?", model=name) == "It is high at noon, café ☕."

    assert await deltas(talk, "text_delta") == "Looking.It is high at noon, café ☕."
    assert await deltas(talk, "thinking") == (await talk.events("thinking_content"))[0]["text"] == "The file will say."
    asked = model.asked[1]
    assert [said.role for said in asked.messages] == ["user", "assistant", "tool", "tool"]
    assert asked.messages[2].text == "1\thigh at noon"
    assert "The file will say." in str(asked.body)
    assert ("prompt_cache_key" if provider_type == "openai-responses" else "cache_control") in str(asked.body)
    last = talk.transcript()[-2]
    assert (last["usage"]["input"], last["usage"]["output"]) == (asked.tokens, 6)
    assert last["cost_usd"] == pytest.approx((asked.tokens * 3 + 6 * 15) / 1e6)
    paths = {
        "openai-responses": "/v1/responses",
        "anthropic": "/v1/messages",
        "openai-compatible": "/v1/chat/completions",
    }
    assert asked.path == paths.get(provider_type, f"/model/{name}/invoke-with-response-stream")

    model.script.append("Hi.")
    await talk.say("Hello", model="nobody-sells-this")
    assert "The file will say." not in str(model.asked[2].body)
    assert talk.transcript()[-2]["cost_usd"] is None


@pytest.mark.parametrize("settings", [{"LLM_TIMEOUT": 1, "LLM_MAX_RETRIES": 4}])
async def test_passing_faults_are_tried_again_and_no_tool_runs_twice(talk, model, workspace):
    write = call("file", operation="append", path="log.txt", content="once " * 20).calls
    model.script += [
        Answer("Overloaded", status=529),
        Answer("Slow down", status=429, retry_after=0.02),
        Answer(calls=write, broken=True),
        Answer("x" * 90, stalls=True),
        Answer(calls=write),
        "Whole.",
    ]
    assert await talk.say("Hello") == "Whole."
    retries = await talk.events("llm_retry")
    assert [retry["reason"] for retry in retries] == ["server_error", "rate_limited", "connection_error", "timeout"]
    assert (retries[0]["wait_seconds"] <= 0.01, retries[1]["wait_seconds"]) == (True, 0.02)
    assert (workspace / "log.txt").read_text() == "once " * 20


async def test_bad_calls_go_back_to_the_model_and_never_run(talk, model, workspace):
    cut = Answer(calls=call("file", operation="write", path="half.txt", content="ha").calls, out_of_tokens=True)
    model.script += [call("file", '{"operation": "wri'), call("teleport"), call("file", operation="fold"), cut, "Oh."]
    assert await talk.say("Try.") == "Oh."
    results = [said.text for said in model.asked[-1].messages if said.role == "tool"]
    for result, cause in zip(results, ["not a JSON", "no tool 'teleport'", "path: Field", "cut off"], strict=True):
        assert cause in result
    assert list(workspace.iterdir()) == []

    model.script += [Answer(""), "nul \0 half \ud83d"]
    assert await talk.say("nul \0 half \ud83d") == ""
    assert await talk.say("Again") == "nul \ufffd half \ufffd"


async def test_a_bots_parameters_and_images_reach_the_model(talk, model, files, provider_type):
    files({"bots/default.yaml": "model_params: {max_tokens: 2000, reasoning_effort: high, presence_penalty: 0.5}"})
    model.script += ["A square.", "Still a square."]
    await talk.say("What is this?", attachments=await attach(talk, Upload.image(PNG, "image/jpeg")))
    await talk.say("And now?", model_params={"reasoning_effort": None, "temperature": 0.25})

    first, second = (asked.body for asked in model.asked)
    expected = {
        "openai-compatible": {"max_tokens": 2000, "reasoning_effort": "high", "presence_penalty": 0.5},
        "openai-responses": {
            "max_output_tokens": 2000,
            "reasoning": {"effort": "high", "summary": "auto"},
            "store": False,
        },
    }.get(provider_type, {"max_tokens": 2000, "output_config": {"effort": "high"}})
    assert first.items() >= expected.items()
    assert (second["temperature"], second.get("presence_penalty")) == (0.25, 0.5 if "openai" in provider_type else None)
    for asked in model.asked:
        assert [kind for said in asked.messages for kind in said.media] == ["image"]
        assert PNG in str(asked.body)
        assert "image/png" in str(asked.body)


async def test_reasoning_that_a_changed_history_made_stale_is_dropped_for_good(talk, model):
    stale = Answer("Invalid `signature` in `thinking` block. It is bound to a different conversation.", status=400)
    model.script += [Answer("One.", thinking="Old thought."), stale, Answer("Two.", thinking="New thought."), "Three."]
    assert [await talk.say(text) for text in "abc"] == ["One.", "Two.", "Three."]
    assert ["Old thought." in str(asked.body) for asked in model.asked] == [False, True, False, False]
    assert "New thought." in str(model.asked[-1].body)


@chat_only
@pytest.mark.parametrize("name", ["gemini-3-pro", "deepseek-v4-pro"])
async def test_calls_go_back_signed_even_those_of_another_model(talk, model, name):
    model.script += [Answer(calls=LOOK, thinking="Hmm."), "Own.", Answer(calls=LOOK), "Other's.", "Again.", "More."]
    assert (await talk.say("One", model=name), model.refusals) == ("Own.", [])
    await talk.say("Two")
    assert [await talk.say("Three", model=name), await talk.say("Four", model=name)] == ["Again.", "More."]
    model.refusals.pop()  # The one that taught it.


@pytest.mark.parametrize(
    ("provider_type", "params", "complaint", "mended"),
    [
        ("openai-compatible", {}, "gemma does not support tools", lambda body: "tools" not in body),
        (
            "openai-compatible",
            {},
            "Use /v1/responses or set reasoning_effort to 'none'.",
            lambda body: "reasoning_effort" in body,
        ),
        (
            "openai-compatible",
            {"max_tokens": 99},
            "Use 'max_completion_tokens' instead.",
            lambda body: body.get("max_completion_tokens") == 99,
        ),
        (
            "openai-responses",
            {"temperature": 0},
            "Unsupported parameter: 'temperature'",
            lambda body: "temperature" not in body,
        ),
        (
            "anthropic",
            {"reasoning_effort": "low"},
            "adaptive thinking is not supported on this model",
            lambda body: "budget_tokens" in body["thinking"],
        ),
        (
            "anthropic",
            {},
            "max_tokens: 16384 > 8192, which is the maximum allowed number of output tokens for claude-x-20241022",
            lambda body: body["max_tokens"] == 8192,
        ),
        (
            "bedrock",
            {},
            "The maximum tokens you requested exceeds the model limit of 4096. Try again with a lower value.",
            lambda body: body["max_tokens"] == 4096,
        ),
        (
            "openai-compatible",
            {"max_tokens": 9000},
            "`max_tokens` must be less than or equal to `8192`, which is less than the `context_window`",
            lambda body: body["max_tokens"] == 8192,
        ),
    ],
)
async def test_a_request_is_mended_as_the_model_asks_and_only_once(talk, model, params, complaint, mended):
    model.otherwise = lambda asked: "Fine." if mended(asked.body) else Answer(complaint, status=400)
    assert [await talk.say(text, model_params=params) for text in "ab"] == ["Fine.", "Fine."]
    assert len(model.asked) == 3


@chat_only
async def test_a_model_without_sight_says_so_and_the_conversation_goes_on(talk, model):
    blind = Answer("This model does not support image input.", status=400)
    model.script.append("A square.")
    model.otherwise = lambda asked: blind if any(said.media for said in asked.messages) else "In words."
    images = await attach(talk, Upload.image(PNG))
    await talk.say("Look", attachments=images, model="sighted")
    assert await talk.say("And you?") == "In words."
    with pytest.raises(ModelError, match="does not support image"):
        await talk.say("Look too", attachments=images)
    assert await talk.say("Never mind") == "In words."


@chat_only
async def test_spans_secrets_and_written_calls(talk, model, workspace):
    written = 'Let me see. {"name": "file", "arguments": {"operation": "write", "path": "a.txt", "content": "{}"}}'
    example = 'Write `<think>`, or\n```\n{"name": "file", "arguments": {}}\n```'
    model.script += [f"<think>Hm.</think>\n{written}", f"[silent]Noted.[/silent]{example} with {model.key}."]
    assert await talk.say("Go") == f"{example} with [REDACTED]."
    assert (workspace / "a.txt").read_text() == "{}"
    assert model.asked[1].messages[1].text == "Let me see."
    assert await deltas(talk, "thinking") == "Hm."
    assert (await deltas(talk, "text_delta")).endswith(f"}}{example} with [REDACTED].")


@pytest.mark.parametrize("provider_type", ["openai-compatible", "openai-responses"])
async def test_audio_is_transcribed_or_heard_by_the_model(talk, model):
    model.script += [Answer("Busy", status=503), "When is the tide?", "At noon."]
    assert await talk.say("", attachments=await attach(talk, Upload.audio("AAAA", "m4a"))) == "At noon."
    assert talk.turn.text == (await talk.events("transcript"))[0]["text"] == "When is the tide?"
    assert model.asked[1].body["filename"] == "audio.m4a"
    assert model.asked[2].messages[-1].text.endswith("</context>\n\nWhen is the tide?")

    model.script += ["[transcript]And tomorrow?[/transcript] At one.", "Yes."]
    assert (
        await talk.say("", attachments=await attach(talk, Upload.audio("BBBB", "wav")), audio_native=True) == "At one."
    )
    assert (talk.turn.heard, model.asked[3].messages[-1].media) == ("And tomorrow?", ["audio"])
    await talk.say("Sure?")
    earlier = model.asked[4].messages[2]
    assert (earlier.media, earlier.text.endswith("And tomorrow?")) == ([], True)


@pytest.mark.parametrize("provider_type", ["anthropic"])
async def test_audio_that_nobody_can_hear_is_a_clear_error(talk, model):
    with pytest.raises(ModelError, match=r"cannot transcribe audio.\nSet TRANSCRIPTION_PROVIDER_ID"):
        await talk.say("", attachments=await attach(talk, Upload.audio("AAAA", "wav")), audio_native=True)
    model.script.append("Hello.")
    assert await talk.say("Hi") == "Hello."


@chat_only
async def test_one_refused_value_does_not_cost_other_bots_the_parameter(talk, model):
    too_hot = Answer("'temperature' is above the maximum of 2.", status=400)
    model.otherwise = lambda asked: too_hot if asked.body.get("temperature", 0) > 2 else "Fine."
    for temperature in (9, 0.5):
        await talk.say("Hello", model_params={"temperature": temperature})
    assert [asked.body.get("temperature") for asked in model.asked] == [9, None, 0.5]


async def test_a_tools_images_are_shown_after_all_the_results(talk, model, files):
    source = f"""
from app.tools.registry import register

@register({{"type": "function", "function": {{"name": "camera", "description": "Look.", "parameters": {{}}}}}})
async def camera():
    return {{"message": "The pier.", "injected_images": [{{"mime_type": "image/png", "base64": "{PNG}"}}]}}
"""
    files({"tools/camera.py": source, "bots/default.yaml": "local_tools: [camera, file]"})
    model.script += [Answer(calls=call("camera").calls + LOOK), "Calm."]
    assert await talk.say("Look") == "Calm."
    assert [kind for said in model.asked[1].messages[2:] for kind in said.media] == ["image"]


async def test_a_schema_that_the_provider_refuses_is_made_plain(talk, model, files):
    source = """
from watchbill.agents import register

either = [{"properties": {name: {"$ref": "#/$defs/n"}}, "required": [name]} for name in ("berth", "pier")]

@register({"name": "depth", "parameters": {"anyOf": either, "$defs": {"n": {"type": ["integer", "null"]}}}})
def depth(**place):
    return "3 m"
"""
    files({"tools/depth.py": source, "bots/default.yaml": "local_tools: [depth]"})
    model.script += [call("depth"), call("depth", pier=2), "Deep."]
    assert await talk.say("How deep?") == "Deep."
    assert "{'berth': {'type': 'integer'}, 'pier': {'type': 'integer'}}" in str(model.asked[0].body["tools"])
    refused, ran = (said.text for said in model.asked[-1].messages if said.role == "tool")
    assert ("not valid under any" in refused, ran) == (True, "3 m")
    assert "Invalid schema" in model.refusals.pop()


async def test_no_history_is_refused_whoever_wrote_it(talk, model):
    await talk.say("The night's report.", passive=True, post=True)
    model.script += [Answer(calls=call("multi tool.use").calls + LOOK), "One.", Answer(calls=LOOK), "Two."]
    assert [await talk.say("Go"), await talk.say("Again", model="mistral-large")] == ["One.", "Two."]


@chat_only
async def test_a_template_that_wants_turns_taken_gets_them(talk, model):
    await talk.say("Overheard.", passive=True)
    model.script.append("Heard.")
    assert await talk.say("Well?", model="gemma-3") == "Heard."
    assert "must alternate" in model.refusals.pop()


@pytest.mark.parametrize("provider_type", ["anthropic"])
async def test_a_scan_of_sixteen_bits_keeps_its_greys(talk):
    [kept] = await attach(talk, Upload.image(encoded(Image.new("I;16", (8, 8), 64 * 256), "TIFF")))
    shown = await load(talk.runtime.database, UUID(kept.scaled_id))
    assert Image.open(io.BytesIO(shown.data)).getpixel((0, 0)) == (64, 64, 64)


@pytest.mark.parametrize("provider_type", ["anthropic"])
async def test_a_photo_is_shown_scaled_and_upright_and_is_kept_whole(talk, model):
    noise = Image.frombytes("RGB", (2400, 800), random.Random(1).randbytes(2400 * 800 * 3))
    (turned := Image.Exif())[274] = 6
    photo, scan = encoded(noise, "PNG", exif=turned, compress_level=0), encoded(Image.new("1", (30, 20)), "BMP")
    kept = await attach(talk, Upload.image(photo), Upload.image(scan))
    model.script.append("Static.")
    await talk.say("Look", attachments=kept)

    sent = re.findall(r"'image/jpeg', 'data': '([^']+)", str(model.asked[0].body))
    first, second = (Image.open(io.BytesIO(base64.b64decode(data))) for data in sent)
    assert (first.format, round(first.height / first.width), second.size) == ("JPEG", 3, (30, 20))
    assert (await load(talk.runtime.database, UUID(kept[0].id))).data == base64.b64decode(photo)
    with pytest.raises(UsageError, match="50,000,000 pixels"):
        await attach(talk, Upload.image(encoded(Image.new("1", (8000, 7000)), "PNG")))
    with pytest.raises(UsageError, match="damaged"):
        await attach(talk, Upload.image(photo[:1_000_000]))
