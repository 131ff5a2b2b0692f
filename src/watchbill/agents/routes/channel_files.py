"""The files of a channel's workspace."""

from typing import Literal

import msgspec
from fastapi import APIRouter, Response

from watchbill.agents.channel_files import ChannelFile, ChannelFiles
from watchbill.agents.routes.access import Admin
from watchbill.agents.routes.channels import Found
from watchbill.agents.routes.wire import Body, reply, returns

router = APIRouter(prefix="/api/v1/channels/{channel_id}/workspace", tags=["channels"])


class FileContent(Body):
    content: str


class ShownFile(msgspec.Struct):
    path: str
    content: str


class WrittenFile(msgspec.Struct):
    path: str
    size: int


@router.get("/files", responses=returns(dict[Literal["files"], list[ChannelFile]]))
async def list_files(channel: Found, runtime: Admin) -> Response:
    return reply({"files": ChannelFiles(runtime, channel).all()})


@router.delete("/files", status_code=204)
async def delete_file(channel: Found, path: str, runtime: Admin) -> None:
    ChannelFiles(runtime, channel).delete(path)


@router.get("/files/content", responses=returns(ShownFile))
async def read_file(channel: Found, path: str, runtime: Admin) -> Response:
    return reply(ShownFile(path, ChannelFiles(runtime, channel).read(path)))


@router.put("/files/content", responses=returns(WrittenFile))
async def write_file(channel: Found, path: str, body: FileContent, runtime: Admin) -> Response:
    ChannelFiles(runtime, channel).write(path, body.content)
    return reply(WrittenFile(path, len(body.content.encode())))
