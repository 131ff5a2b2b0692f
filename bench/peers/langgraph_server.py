"""A LangGraph agent with one tool and the PostgreSQL checkpointer. Arguments: port, database URL, model URL, folder.

It is served by a bare FastAPI route, the least that can carry its stream.
"""

import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

port, database_url, model_url, folder = sys.argv[1:]


async def file(operation: str, path: str) -> str:
    """Read a file."""
    return Path(folder, path).read_text()


@asynccontextmanager
async def lifespan(app):
    async with AsyncPostgresSaver.from_conn_string(database_url) as saver:
        await saver.setup()
        model = ChatOpenAI(model="scripted", base_url=model_url, api_key="none", stream_usage=True)
        app.state.agent = create_agent(model, [file], system_prompt="You are a helpful assistant.", checkpointer=saver)
        yield


app = FastAPI(lifespan=lifespan)


@app.get("/health")
async def health():
    return {}


@app.post("/chat")
async def chat(body: dict):
    async def events():
        question, config = {"messages": [("user", body["message"])]}, {"configurable": {"thread_id": body["thread"]}}
        async for chunk, source in app.state.agent.astream(question, config, stream_mode="messages"):
            if source["langgraph_node"] == "model" and chunk.content:
                yield f"data: {json.dumps({'delta': chunk.content})}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


uvicorn.run(app, port=int(port), log_level="warning")
