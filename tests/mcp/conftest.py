from tests.loop.conftest import repo, session, view

__all__ = ["repo", "session", "view"]
