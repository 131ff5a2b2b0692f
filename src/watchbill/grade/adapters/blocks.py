"""Messages as lists of content blocks, the shape of Anthropic's API that several harnesses store."""

from typing import Any

from msgspec import Raw, Struct

from watchbill.grade.adapters.decoding import NULL
from watchbill.grade.adapters.lines import LineReader
from watchbill.grade.events import Place


class Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Raw = NULL
    is_error: bool | None = None


class BlockReader(LineReader):
    def user_text(self, at: Place, text: str) -> None:
        """Text in the user's role, which harnesses also use for their own notices."""
        self.prompt(at, text)

    def user_message(self, at: Place, content: str | list[Block]) -> None:
        if isinstance(content, str):
            self.user_text(at, content)
            return
        texts = []
        for block in content:
            if block.type == "tool_result":
                self.answer(at, block.tool_use_id, block.content, bool(block.is_error))
            elif block.type == "text" and not block.text.startswith(("<system-reminder>", "<ide_")):
                texts.append(block.text)
        if texts:
            self.user_text(at, "\n".join(texts))

    def assistant_message(self, at: Place, content: str | list[Block]) -> None:
        if isinstance(content, str):
            self.reply(at, content)
            return
        for block in content:
            if block.type == "tool_use":
                self.call(at, block.id, block.name, block.input)
            elif block.type == "text":
                self.reply(at, block.text)
