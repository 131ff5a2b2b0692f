"""Audio becomes the user's words before the prompt is assembled, unless the model is to hear it itself."""

from uuid import UUID

import msgspec

from watchbill.agents import attachments
from watchbill.agents.messages import UserMessage
from watchbill.agents.providers.calling import transcribe
from watchbill.agents.providers.services import OpenAICompatible
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import UsageError


async def listen(turn: Turn) -> None:
    request = turn.request
    audio = next((attachment for attachment in request.attachments if attachment.kind == "audio"), None)
    native = turn.bot.audio_input == "native" if request.audio_native is None else request.audio_native
    if not audio or (native and isinstance(turn.model.provider, OpenAICompatible)):
        return
    if turn.messages and isinstance(stored := turn.messages[0], UserMessage):  # Its former owner has done the work.
        text = stored.text
    else:
        upload = await attachments.load(turn.runtime.database, UUID(audio.id))
        words = turn.runtime.catalogue.hide_secrets(await transcribe(turn, audio, upload.data))
        if not (text := f"{request.text}\n{words}".strip()):
            raise UsageError("No speech was heard in the audio.", "Record it again, or send text.")
        turn.hear(words)
    kept = [msgspec.structs.replace(each, kind="heard") if each is audio else each for each in request.attachments]
    turn.request = msgspec.structs.replace(request, text=text, attachments=kept)
