"""Beside a channel's chat: its files, the prompt that it assembles, and its settings."""

import asyncio
from hashlib import sha256

from fastapi import Request, Response

from watchbill.agents import Bot, ChannelConfig, ChannelFiles, Integration, Template, TurnRequest, channel_setup
from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.base.text import storable
from watchbill.web.chat import Found, channel_page
from watchbill.web.filters import query
from watchbill.web.forms import Form
from watchbill.web.layouts import CHANNEL
from watchbill.web.rendering import page
from watchbill.web.routing import Running, Typed, done, pages

router = pages()

_MOST_EDITED_BYTES = 1_000_000


@router.get("/channels/{channel_id}/files")
async def files(request: Request, channel: Found, runtime: Running, path: str = "") -> Response:
    workspace = ChannelFiles(runtime, channel, whole=True)
    listed = await asyncio.to_thread(workspace.all)
    too_large = any(file.path == path and file.size > _MOST_EDITED_BYTES for file in listed)
    text = await asyncio.to_thread(workspace.read, path) if path and not too_large else None
    return await channel_page(request, "files", channel, files=listed, path=path, text=text, stamp=_stamp(text or ""))


@router.post("/channels/{channel_id}/files")
def save_file(channel: Found, runtime: Running, typed: Typed) -> Response:
    """The bot works in the same folder, so a file is saved only over the text that was shown."""
    workspace, path = ChannelFiles(runtime, channel, whole=True), typed.get("path", "").strip()
    try:
        present: str | None = _stamp(workspace.read(path))
    except NotFoundError:
        present = typed.get("stamp")
    if present != typed.get("stamp"):
        cause = "has changed since you opened it" if "stamp" in typed else "already exists"
        raise ConflictError(f"{path} {cause}.", "Copy your text, and open the file again.")
    workspace.write(path, typed.get("content", ""))
    return done(f"/channels/{channel.id}/files{query(path=path)}")


def _stamp(text: str) -> str:
    return sha256(text.encode()).hexdigest()


@router.get("/channels/{channel_id}/prompt")
async def prompt(request: Request, channel: Found, message: str = "") -> Response:
    return await channel_page(request, "prompt", channel, message=message)


@router.get("/channels/{channel_id}/assembled")
async def assembled(request: Request, channel: Found, runtime: Running, message: str = "") -> Response:
    """Loaded after its page, since assembling may wait for an MCP server or a local model."""
    preview = await runtime.preview(channel, TurnRequest(storable(message), channel.bot_id))
    return page(request, "chat/assembled.html", preview=preview)


@router.get("/channels/{channel_id}/settings")
async def settings(request: Request, channel: Found, runtime: Running) -> Response:
    return await channel_page(
        request,
        "settings",
        channel,
        form=Form(ChannelConfig, CHANNEL).filled(channel.config, runtime),
        bots=runtime.catalogue.all(Bot).values(),
        integrations=runtime.catalogue.all(Integration).values(),
        templates=runtime.catalogue.all(Template).values(),
        compatible=channel_setup.compatible_templates(runtime, channel),
        bindings=await runtime.channels.bindings(channel.id),
    )


@router.post("/channels/{channel_id}/settings")
async def save_settings(channel: Found, runtime: Running, typed: Typed) -> Response:
    own = {name: typed.get(name) or None for name in ("name", "bot_id", "workspace_schema_template_id")}
    await channel_setup.configure(runtime, channel, Form(ChannelConfig, CHANNEL).read(typed) | own)
    return done()
