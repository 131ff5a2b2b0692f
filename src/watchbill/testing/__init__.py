"""A scripted model server, for testing and timing agents without a provider."""

from typing import TYPE_CHECKING

from watchbill.base.lazy import lazy_exports

if TYPE_CHECKING:
    from watchbill.testing.script import Answer as Answer
    from watchbill.testing.script import Asked as Asked
    from watchbill.testing.script import call as call
    from watchbill.testing.scripted_model import ScriptedModel as ScriptedModel
else:
    __getattr__, __all__ = lazy_exports(
        __name__,
        {
            "script": ["Answer", "Asked", "call"],
            "scripted_model": ["ScriptedModel"],
        },
    )
