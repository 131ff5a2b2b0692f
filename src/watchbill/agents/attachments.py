"""Images, audio and files that come with a message. The log names them, and their bytes are stored apart."""

import asyncio
import base64
import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING
from uuid import UUID, uuid5

import msgspec

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.folders import Folders
from watchbill.agents.messages import AssistantMessage, Attachment, AttachmentKind, Spoken, UserMessage
from watchbill.agents.providers.model import Media, Prompt
from watchbill.base.errors import NotFoundError, UsageError
from watchbill.base.files import write_atomic

if TYPE_CHECKING:
    from watchbill.agents.database.connection import Database
    from watchbill.agents.runtime import Runtime
    from watchbill.agents.turns.turn import Turn

MOST_ATTACHMENTS = 20
"""In one message, and of images in one prompt."""

_ONE_IMAGE_AT_A_TIME = ThreadPoolExecutor(1)  # A decoded one can take 400 MB.
_WRITE_IT_DOWN = "Begin your answer with the audio's exact words, between [transcript] and [/transcript]."

_KEEP = """
INSERT INTO attachments VALUES (%(id)s, %(channel)s, %(name)s, %(mime_type)s, %(data)s) ON CONFLICT DO NOTHING
"""


@dataclass(frozen=True)
class Upload:
    kind: AttachmentKind
    name: str
    mime_type: str
    data: bytes
    url: str = ""
    """Where a file is that came without its bytes. It is never fetched."""

    @classmethod
    def image(cls, encoded: str, mime_type: str = "image/jpeg", name: str = "") -> "Upload":
        """Its bytes tell its type, since providers refuse an image that is labelled as another."""
        from watchbill.agents.images import type_of

        data = decoded(encoded, "An image")
        if not (mime_type := type_of(data) or mime_type).startswith("image/"):
            raise UsageError(f"An attachment is {mime_type}, which is no image.", "Send it in file_metadata.")
        return cls("image", name or "image", mime_type, data)

    @classmethod
    def audio(cls, encoded: str, audio_format: str) -> "Upload":
        ending = audio_format.lower().removeprefix("audio/").partition(";")[0].strip(". ").replace("mpeg", "mp3")
        if not ending.isalnum():
            raise UsageError(f"{audio_format!r} is no audio format.", "Name one such as wav, mp3 or m4a.")
        return cls("audio", f"audio.{ending}", f"audio/{ending}", decoded(encoded, "The audio"))


def decoded(text: str, what: str) -> bytes:
    """From base64 as tools give it: wrapped, unpadded, or as a data URL."""
    bare = "".join((text.partition(",")[2] if text.startswith("data:") else text).split()).rstrip("=")
    try:
        data = base64.b64decode(bare + "=" * (-len(bare) % 4), altchars=b"-_", validate=True)
    except ValueError:
        data = b""
    if not data:
        raise UsageError(f"{what} is empty, or is not base64.", "Send its bytes in base64.")
    return data


async def keep(database: "Database", channel_id: UUID, upload: Upload, folders: Folders) -> Attachment:
    """Store it, once however often it is sent. A file is also put where the bot's tools can read it."""
    name = upload.name[:200]
    key = uuid5(channel_id, f"{name} {upload.url} {hashlib.sha256(upload.data).hexdigest()}")
    attachment = Attachment(str(key), upload.kind, name, upload.mime_type, len(upload.data), upload.url)
    if upload.kind == "image" and (copy := await _scaled_copy(upload.data)):
        attachment.scaled_id = str(copy_key := uuid5(key, "scaled"))
        await _store(database, channel_id, copy_key, name, "image/jpeg", copy)
    if upload.data:
        await _store(database, channel_id, key, name, upload.mime_type, upload.data)
        plain_name = re.sub(r"[^\w.-]+", "_", name)[-60:]
        path = folders.own / "attachments" / f"{key.hex[:8]}-{plain_name}"
        if upload.kind == "file" and folders.holds(path):
            await asyncio.to_thread(write_atomic, path, upload.data)
            attachment.place = path.relative_to(folders.own).as_posix()
    return attachment


async def _scaled_copy(data: bytes) -> bytes | None:
    from watchbill.agents.images import scaled_copy

    return await asyncio.get_running_loop().run_in_executor(_ONE_IMAGE_AT_A_TIME, scaled_copy, data)


async def _store(database: "Database", channel_id: UUID, key: UUID, name: str, mime_type: str, data: bytes) -> None:
    await database.rows(_KEEP, {"id": key, "channel": channel_id, "name": name, "mime_type": mime_type, "data": data})


async def keep_image(turn: "Turn", encoded: str, mime_type: str) -> Attachment:
    """One that a tool gave, in base64."""
    return await keep(turn.runtime.database, turn.channel.id, Upload.image(encoded, mime_type), turn.folders)


async def keep_all(runtime: "Runtime", bot: Bot, channel_id: UUID, uploads: list[Upload]) -> list[Attachment]:
    return [await keep(runtime.database, channel_id, upload, Folders.of(bot, runtime.settings)) for upload in uploads]


async def load(database: "Database", attachment_id: UUID) -> Upload:
    statement = "SELECT name, mime_type, data FROM attachments WHERE id = %(id)s"
    if rows := await database.rows(statement, {"id": attachment_id}):
        return Upload("file", *rows[0])
    raise NotFoundError(f"There is no attachment {attachment_id}.", "A message names its attachments.")


async def show_media(turn: "Turn", prompt: Prompt) -> None:
    """Give the prompt the newest images, and this turn's audio. Earlier audio is there as the words that were heard."""
    attached = [
        a for message in prompt.messages if not isinstance(message, AssistantMessage) for a in message.attachments
    ]
    if not attached:
        return
    images = [attachment for attachment in attached if attachment.kind == "image"][-MOST_ATTACHMENTS:]
    present = [attachment for attachment in turn.request.attachments if attachment.kind in ("image", "audio")]
    wanted = {UUID(attachment.scaled_id or attachment.id): attachment.id for attachment in images + present}
    statement = "SELECT id, mime_type, data FROM attachments WHERE id = ANY(%(ids)s)"
    rows = await turn.runtime.database.rows(statement, {"ids": list(wanted)})
    prompt.media = {wanted[key]: Media(mime_type, base64.b64encode(data).decode()) for key, mime_type, data in rows}
    pairs = zip_longest(prompt.messages, prompt.messages[1:])
    prompt.messages = [_with_words(message, after, prompt) for message, after in pairs]


def _with_words(message: Spoken, after: Spoken | None, prompt: Prompt) -> Spoken:
    if not isinstance(message, UserMessage) or not (audio := [a for a in message.attachments if a.kind == "audio"]):
        return message
    heard = after.heard if isinstance(after, AssistantMessage) else ""
    words = _WRITE_IT_DOWN if audio[0].id in prompt.media else heard
    return msgspec.structs.replace(message, text=f"{message.text}\n{words}".strip())
