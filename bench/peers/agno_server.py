"""Agno's AgentOS with one agent, one tool and PostgreSQL. Arguments: port, database URL, model URL, folder."""

import sys
from pathlib import Path

import uvicorn
from agno.agent import Agent
from agno.db.postgres import AsyncPostgresDb
from agno.models.openai import OpenAIChat
from agno.os import AgentOS

port, database_url, model_url, folder = sys.argv[1:]


async def file(operation: str, path: str) -> str:
    """Read a file."""
    return Path(folder, path).read_text()


agent = Agent(
    id="bench",
    model=OpenAIChat(id="scripted", base_url=model_url, api_key="none"),
    db=AsyncPostgresDb(db_url=database_url.replace("postgresql:", "postgresql+psycopg_async:")),
    instructions="You are a helpful assistant.",
    tools=[file],
    add_history_to_context=True,
    num_history_runs=100,
    telemetry=False,
)
app = AgentOS(agents=[agent], telemetry=False).get_app()
uvicorn.run(app, port=int(port), log_level="warning")
