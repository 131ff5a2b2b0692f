"""Messages in. A message's id is under its signature, so one that is replayed is a redelivery, and does nothing."""

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field, ValidationError

from watchbill.agents.integrations import SIGNATURE_HEADER, Hosted, is_signed

router = APIRouter()


class Message(BaseModel, coerce_numbers_to_str=True):
    id: str = Field(min_length=1, max_length=200)
    sender: str = Field(min_length=1, max_length=200)
    text: str
    conversation: str = Field(default="", max_length=200)


@router.post("/messages", status_code=202)
async def take_message(request: Request, host: Hosted) -> dict[str, str]:
    body = await request.body()
    if not is_signed(host.setting("WEBHOOK_SECRET"), body, request.headers.get(SIGNATURE_HEADER, "")):
        raise HTTPException(401, f"{SIGNATURE_HEADER} must be sha256= and the body's HMAC with WEBHOOK_SECRET, in hex.")
    try:
        message = Message.model_validate_json(body)
    except ValidationError as error:
        raise HTTPException(422, error.errors(include_url=False, include_input=False, include_context=False)) from None
    turn = await host.receive(
        message.text,
        event_id=repr((message.sender.casefold(), message.id)),
        sender=message.sender,
        conversation=message.conversation or message.sender,
        reply_to={"in_reply_to": message.id},
        unattended=True,
    )
    return {"task_id": str(turn.id), "channel_id": str(turn.session.channel_id)}
