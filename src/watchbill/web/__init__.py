"""The pages. They call the parts' public APIs, and hold no logic."""

from typing import TYPE_CHECKING

from watchbill.base.lazy import lazy_exports

if TYPE_CHECKING:
    from watchbill.web.site import add_pages as add_pages
    from watchbill.web.site import serve_grading as serve_grading
else:
    __getattr__, __all__ = lazy_exports(
        __name__,
        {
            "site": ["add_pages", "serve_grading"],
        },
    )
