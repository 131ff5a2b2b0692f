"""The grader: transcripts in; verdicts, receipts and costs out. It calls no model.

`scan` brings the index up to date. The other functions read it as it stands.
"""

from typing import TYPE_CHECKING

from watchbill.base.lazy import lazy_exports

if TYPE_CHECKING:
    from watchbill.grade.adapters.lines import LineReader as LineReader
    from watchbill.grade.adapters.reader import Reader as Reader
    from watchbill.grade.adapters.sources import Probe as Probe
    from watchbill.grade.adapters.sources import Source as Source
    from watchbill.grade.events import Place as Place
    from watchbill.grade.evidence.records import Assessment as Assessment
    from watchbill.grade.evidence.records import Check as Check
    from watchbill.grade.evidence.records import Receipt as Receipt
    from watchbill.grade.evidence.records import Turn as Turn
    from watchbill.grade.evidence.records import UnbackedClaim as UnbackedClaim
    from watchbill.grade.evidence.records import Verdict as Verdict
    from watchbill.grade.exchange.exporting import Exported as Exported
    from watchbill.grade.exchange.exporting import Preview as Preview
    from watchbill.grade.exchange.exporting import export as export
    from watchbill.grade.exchange.exporting import preview_export as preview_export
    from watchbill.grade.exchange.formats import Format as Format
    from watchbill.grade.exchange.merging import MergeResult as MergeResult
    from watchbill.grade.exchange.merging import merge as merge
    from watchbill.grade.handoffs.briefs import Handoff as Handoff
    from watchbill.grade.handoffs.briefs import carry_forward as carry_forward
    from watchbill.grade.handoffs.briefs import handoff as handoff
    from watchbill.grade.index.queries import facets as facets
    from watchbill.grade.index.queries import latest_claims as latest_claims
    from watchbill.grade.index.queries import sessions as sessions
    from watchbill.grade.index.queries import show as show
    from watchbill.grade.index.queries import summary as summary
    from watchbill.grade.index.queries import usage as usage
    from watchbill.grade.index.queries import verdict_counts as verdict_counts
    from watchbill.grade.index.queries import working_folders as working_folders
    from watchbill.grade.intentions import edited_paths as edited_paths
    from watchbill.grade.outcome_rates import GradedAttempt as GradedAttempt
    from watchbill.grade.outcome_rates import Rate as Rate
    from watchbill.grade.outcome_rates import RateGrouping as RateGrouping
    from watchbill.grade.outcome_rates import Rates as Rates
    from watchbill.grade.outcome_rates import attempts as attempts
    from watchbill.grade.outcome_rates import rates as rates
    from watchbill.grade.recall.agent_commits import AgentCommit as AgentCommit
    from watchbill.grade.recall.agent_commits import commits as commits
    from watchbill.grade.recall.answers import Answer as Answer
    from watchbill.grade.recall.answers import ask as ask
    from watchbill.grade.recall.assisted import Helper as Helper
    from watchbill.grade.recall.assisted import resolved_beliefs as resolved_beliefs
    from watchbill.grade.recall.assisted import routed_ask as routed_ask
    from watchbill.grade.recall.assisted import summarize as summarize
    from watchbill.grade.recall.authorship import Blame as Blame
    from watchbill.grade.recall.authorship import blame as blame
    from watchbill.grade.recall.belief_check import Assertion as Assertion
    from watchbill.grade.recall.belief_check import Belief as Belief
    from watchbill.grade.recall.belief_check import beliefs as beliefs
    from watchbill.grade.recall.full_text import Hit as Hit
    from watchbill.grade.recall.full_text import search as search
    from watchbill.grade.recall.origins import Origin as Origin
    from watchbill.grade.recall.questions import Ask as Ask
    from watchbill.grade.recall.questions import asks as asks
    from watchbill.grade.records import MEANINGS as MEANINGS
    from watchbill.grade.records import Facets as Facets
    from watchbill.grade.records import Filters as Filters
    from watchbill.grade.records import ModelNote as ModelNote
    from watchbill.grade.records import ScanResult as ScanResult
    from watchbill.grade.records import Session as Session
    from watchbill.grade.records import SessionClaim as SessionClaim
    from watchbill.grade.records import SessionDetail as SessionDetail
    from watchbill.grade.records import Summary as Summary
    from watchbill.grade.records import UsageRow as UsageRow
    from watchbill.grade.scanner.direct import assess as assess
    from watchbill.grade.scanner.direct import assess_at as assess_at
    from watchbill.grade.scanner.direct import timeline as timeline
    from watchbill.grade.scanner.following import Standing as Standing
    from watchbill.grade.scanner.following import follow as follow
    from watchbill.grade.scanner.update import scan as scan
    from watchbill.grade.scanner.update import searched_folders as searched_folders
    from watchbill.grade.stretches import Step as Step
    from watchbill.grade.stretches import Stretch as Stretch
    from watchbill.grade.stretches import steps as steps
else:
    __getattr__, __all__ = lazy_exports(
        __name__,
        {
            "adapters.lines": ["LineReader"],
            "adapters.reader": ["Reader"],
            "adapters.sources": ["Probe", "Source"],
            "intentions": ["edited_paths"],
            "evidence.records": ["Assessment", "Check", "Receipt", "Turn", "UnbackedClaim", "Verdict"],
            "exchange.exporting": ["Exported", "Preview", "export", "preview_export"],
            "exchange.merging": ["MergeResult", "merge"],
            "handoffs.briefs": ["Handoff", "carry_forward", "handoff"],
            "index.queries": [
                "sessions",
                "show",
                "summary",
                "usage",
                "facets",
                "latest_claims",
                "verdict_counts",
                "working_folders",
            ],
            "outcome_rates": ["GradedAttempt", "attempts", "Rate", "Rates", "rates", "RateGrouping"],
            "recall.agent_commits": ["AgentCommit", "commits"],
            "recall.answers": ["Answer", "ask"],
            "recall.authorship": ["Blame", "blame"],
            "recall.belief_check": ["Assertion", "Belief", "beliefs"],
            "recall.full_text": ["Hit", "search"],
            "recall.origins": ["Origin"],
            "recall.questions": ["Ask", "asks"],
            "records": [
                "ModelNote",
                "Filters",
                "ScanResult",
                "Session",
                "SessionDetail",
                "Summary",
                "UsageRow",
                "MEANINGS",
                "Facets",
                "SessionClaim",
            ],
            "scanner.direct": ["assess", "assess_at", "timeline"],
            "scanner.following": ["Standing", "follow"],
            "scanner.update": ["scan", "searched_folders"],
            "stretches": ["Step", "Stretch", "steps"],
            "exchange.formats": ["Format"],
            "events": ["Place"],
            "recall.assisted": ["Helper", "resolved_beliefs", "routed_ask", "summarize"],
        },
    )
