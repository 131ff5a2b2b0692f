"""Chat completion streams as particular servers send them."""

import pytest

from watchbill.agents.providers.directory import unheard
from watchbill.agents.providers.openai_chat import CHAT
from watchbill.agents.providers.speech import Speech
from watchbill.base.tokens import Tokens

pytestmark = pytest.mark.anyio


async def read(*deltas, usage=None):
    async def chunks():
        for delta in deltas:
            yield {"choices": [{"delta": delta}]}
        yield {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}

    speech = Speech(unheard, [])
    answer = await CHAT.read(chunks(), speech)
    speech.close()
    return speech.text, answer


async def test_calls_without_ids_or_indexes_are_told_apart():
    pieces = ['{"a":', " 1}", '{"a": 2}']
    _, answer = await read(*({"tool_calls": [{"id": "", "function": {"name": "f", "arguments": p}}]} for p in pieces))
    assert [call.parsed() for call in answer.calls] == [{"a": 1}, {"a": 2}]
    assert len({call.id for call in answer.calls}) == 2


async def test_openrouters_reasoning_is_joined_and_its_price_is_believed():
    block = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 1, "data": "x"}
    fragments = [block | {"text": "Hm"}, block | {"text": "m."}, block | {"signature": "s"}, sealed]
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 6}, "cost": 0.5}
    _, answer = await read(*({"reasoning_details": [fragment]} for fragment in fragments), usage=usage)
    assert answer.reasoning[0]["message"] == {"reasoning_details": [block | {"text": "Hmm.", "signature": "s"}, sealed]}
    assert (answer.usage, answer.cost_usd) == (Tokens(4, 2, 6), 0.5)


async def test_content_in_parts_and_reasoning_that_only_the_total_counts():
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "So."}]
    text, answer = await read(
        {"content": parts}, usage={"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 30}
    )
    assert (text, answer.usage) == ("So.", Tokens(10, 20))
