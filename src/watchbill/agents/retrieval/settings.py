"""Retrieval's settings. Each field is a setting of the same name in upper case."""

from pydantic import Field, PositiveFloat

from watchbill.agents.settings import Section


class RetrievalSettings(Section, frozen=True):
    embedding_model: str = "local"
    """`local`, `none` for words alone, or a provider's model."""
    embedding_provider_id: str = ""
    embedding_dimensions: int | None = Field(None, ge=1, le=16_000)
    embedding_wait: PositiveFloat = 15
    """The seconds that a search waits for vectors before it goes on without them."""
    hybrid_search_enabled: bool = True
