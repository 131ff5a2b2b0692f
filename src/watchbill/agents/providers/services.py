"""The types of provider: which SDK carries each, and which protocol it speaks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import ClassVar

from watchbill.agents.messages import AssistantMessage, Attachment
from watchbill.agents.providers.anthropic_messages import MESSAGES
from watchbill.agents.providers.definition import OPENAI_URL, SERVICES, ProviderDefinition
from watchbill.agents.providers.model import Json, Model, ModelError, Prompt
from watchbill.agents.providers.openai_chat import CHAT
from watchbill.agents.providers.openai_responses import RESPONSES
from watchbill.agents.providers.provider import Provider, Wire
from watchbill.base.text import storable
from watchbill.base.tokens import Tokens


class OpenAICompatible(Provider):
    sdk_name = "openai"
    client_name = "AsyncOpenAI"
    models_path = "/models"
    transcriber: ClassVar[str] = "whisper-1"

    def wire(self, model: Model, prompt: Prompt) -> Wire:
        return CHAT

    async def transcribe(self, model: str, audio: Attachment, data: bytes, run_id: str) -> AssistantMessage:
        client = await self.client()
        with self.errors_explained():
            heard = await client.audio.transcriptions.create(model=model, file=(audio.name, data, audio.mime_type))
            usage = getattr(heard, "usage", None)
            tokens = Tokens(usage.input_tokens, usage.output_tokens) if usage and usage.type == "tokens" else None
            return self._signed(AssistantMessage(storable(heard.text).strip(), usage=tokens), model, run_id)


class OpenAI(OpenAICompatible):
    usual_model = "gpt-5.4"
    transcriber = "gpt-transcribe"

    def wire(self, model: Model, prompt: Prompt) -> Wire:
        """Only the Responses API joins tools with reasoning, and only chat completions take audio and penalties."""
        params = model.params
        penalised = (params.frequency_penalty or params.presence_penalty) and not params.reasoning_effort
        return CHAT if penalised or prompt.has_audio else RESPONSES


class AnthropicCompatible(Provider):
    sdk_name = "anthropic"
    client_name = "AsyncAnthropic"
    models_path = "/v1/models?limit=1000"  # A page has twenty otherwise.

    def wire(self, model: Model, prompt: Prompt) -> Wire:
        if prompt.has_audio:
            raise ModelError(f"{model.name} takes no audio.", "Set the bot's audio_input to transcribe.", "bad_request")
        return MESSAGES


class Anthropic(AnthropicCompatible):
    usual_model = "claude-sonnet-5-6"


class Bedrock(AnthropicCompatible):
    client_name = "AsyncAnthropicBedrock"
    usual_model = "global.anthropic.claude-sonnet-4-6"
    usual_seller = "aws"

    async def models(self) -> list[str]:
        """Another service of AWS keeps the list."""
        return list(self.definition.models)

    @contextmanager
    def errors_explained(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError

        try:
            with super().errors_explained():
                yield
        except (BotoCoreError, RuntimeError) as error:  # The SDK raises the second when it finds no credentials.
            raise self._failures.unauthorised(f"cannot be signed in to ({error})") from error

    def _credentials(self) -> Json:
        """With none given, the SDK follows the usual chain of AWS: variables, profiles, the machine's role."""
        given = self.definition
        return {
            "aws_region": given.aws_region,
            "api_key": given.api_key or None,
            "aws_profile": given.aws_profile or None,
            "aws_access_key": given.aws_access_key_id or None,
            "aws_secret_key": given.aws_secret_access_key or None,
        }

    def _encoded(self, body: Json) -> Json:
        """The SDK moves the model's name from the body to the path."""
        return {"body": body}


def provider_of(definition: ProviderDefinition, timeout: float) -> Provider:
    service: type[Provider] = resolve_name(f"{__package__}.{SERVICES[definition.provider_type].path}")
    if definition.provider_type == "openai" and definition.url != OPENAI_URL:  # Few others have the Responses API.
        service = OpenAICompatible
    return service(definition, timeout)
