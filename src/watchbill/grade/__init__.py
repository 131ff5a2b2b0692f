"""The grader: transcripts in; verdicts, receipts and costs out. It calls no model.

`scan` brings the index up to date. `sessions`, `show`, `usage` and `summary` read it as it stands.
"""

from typing import TYPE_CHECKING

from watchbill.base.lazy import lazy_exports

if TYPE_CHECKING:
    from watchbill.grade.adapters.lines import LineReader as LineReader
    from watchbill.grade.adapters.reader import Reader as Reader
    from watchbill.grade.adapters.sources import Probe as Probe
    from watchbill.grade.adapters.sources import Source as Source
    from watchbill.grade.evidence.records import Assessment as Assessment
    from watchbill.grade.evidence.records import Check as Check
    from watchbill.grade.evidence.records import Receipt as Receipt
    from watchbill.grade.evidence.records import UnbackedClaim as UnbackedClaim
    from watchbill.grade.evidence.records import Verdict as Verdict
    from watchbill.grade.index.queries import sessions as sessions
    from watchbill.grade.index.queries import show as show
    from watchbill.grade.index.queries import summary as summary
    from watchbill.grade.index.queries import usage as usage
    from watchbill.grade.records import Filters as Filters
    from watchbill.grade.records import ScanResult as ScanResult
    from watchbill.grade.records import Session as Session
    from watchbill.grade.records import SessionDetail as SessionDetail
    from watchbill.grade.records import Summary as Summary
    from watchbill.grade.records import UsageRow as UsageRow
    from watchbill.grade.scanner.direct import assess as assess
    from watchbill.grade.scanner.direct import timeline as timeline
    from watchbill.grade.scanner.update import scan as scan
    from watchbill.grade.scanner.update import searched_folders as searched_folders
else:
    __getattr__, __all__ = lazy_exports(
        __name__,
        {
            "adapters.lines": ["LineReader"],
            "adapters.reader": ["Reader"],
            "adapters.sources": ["Probe", "Source"],
            "evidence.records": ["Assessment", "Check", "Receipt", "UnbackedClaim", "Verdict"],
            "index.queries": ["sessions", "show", "summary", "usage"],
            "records": ["Filters", "ScanResult", "Session", "SessionDetail", "Summary", "UsageRow"],
            "scanner.direct": ["assess", "timeline"],
            "scanner.update": ["scan", "searched_folders"],
        },
    )
