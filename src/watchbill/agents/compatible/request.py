"""The body of a chat completion, as OpenAI's clients send it."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from watchbill.agents.attachments import MOST_ATTACHMENTS, Upload
from watchbill.agents.catalogue.bot import Bot, ModelParams
from watchbill.agents.compatible.histories import History, Said
from watchbill.agents.routes.wire import Body
from watchbill.base.errors import UsageError


class ImageUrl(Body):
    url: str


class InputAudio(Body):
    data: str
    format: str


class Part(Body):
    type: Literal["text", "refusal", "image_url", "input_audio"]
    text: str = ""
    image_url: ImageUrl | None = None
    input_audio: InputAudio | None = None

    def upload(self) -> Upload | None:
        if self.input_audio:
            return Upload.audio(self.input_audio.data, self.input_audio.format)
        if self.image_url and not self.image_url.url.startswith("data:"):
            raise UsageError("An image is given by its address, and none is fetched.", "Send it as a data: URL.")
        return Upload.image(self.image_url.url) if self.image_url else None


class ClientMessage(Body):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.text)
        return self.content or ""

    def uploads(self) -> list[Upload]:
        parts = self.content if isinstance(self.content, list) else []
        uploads = [upload for part in parts if (upload := part.upload())]
        if len(uploads) > MOST_ATTACHMENTS:
            raise UsageError(f"A message has more than {MOST_ATTACHMENTS} attachments.", "Send fewer at a time.")
        return uploads


class StreamOptions(Body):
    include_usage: bool = False


class CompletionRequest(Body):
    """A bot runs its own tools, so `tools` is ignored, as is any other key that is not listed."""

    model: str = Field(description="A bot's id.")
    messages: list[ClientMessage] = Field(min_length=1, max_length=10_000)
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    user: str | None = None
    temperature: float | None = None
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    reasoning_effort: str | None = None

    def params(self) -> dict[str, Any]:
        given = self.model_dump(include=set(ModelParams.model_fields), exclude_none=True)
        return given | ({"max_tokens": self.max_completion_tokens} if self.max_completion_tokens else {})

    def history(self, bot: Bot, key: str) -> History:
        instructions = "\n\n".join(each.text for each in self.messages if each.role in ("system", "developer"))
        spoken = [each for each in self.messages if each.role not in ("system", "developer")]
        if not spoken or spoken[-1].role != "user":
            raise UsageError("The last message is not the user's.", "End `messages` with the role user.")
        said = [
            Said("user", each.text, each.uploads()) if each.role == "user" else Said("assistant", each.text)
            for each in spoken
            if each.role == "user" or (each.role == "assistant" and each.text)
        ]
        return History(bot, f"{key} {self.user or ''}", instructions, said)
