"""Coordination between agents, in Seedrop's file formats: spaces to talk in, and a view of the repo to work in."""

from typing import TYPE_CHECKING

from watchbill.base.lazy import lazy_exports

if TYPE_CHECKING:
    from watchbill.coord.errors import BrokenRecordError as BrokenRecordError
    from watchbill.coord.errors import ForbiddenError as ForbiddenError
    from watchbill.coord.errors import InvalidError as InvalidError
    from watchbill.coord.passports import Passport as Passport
    from watchbill.coord.passports import default_agent as default_agent
    from watchbill.coord.passports import ensure_passport as ensure_passport
    from watchbill.coord.space.desk import Desk as Desk
    from watchbill.coord.space.http.client import SpaceClient as SpaceClient
    from watchbill.coord.space.http.identity import BoundPassports as BoundPassports
    from watchbill.coord.space.http.identity import Identity as Identity
    from watchbill.coord.space.http.server import create_server as create_server
    from watchbill.coord.space.http.server import refusal as refusal
    from watchbill.coord.space.mentions import Mentions as Mentions
    from watchbill.coord.space.notifications import Notification as Notification
    from watchbill.coord.space.presence import Presence as Presence
    from watchbill.coord.space.presence import seen_sessions as seen_sessions
    from watchbill.coord.space.records import Mention as Mention
    from watchbill.coord.space.records import Message as Message
    from watchbill.coord.space.records import NotificationRecord as NotificationRecord
    from watchbill.coord.space.records import Pointer as Pointer
    from watchbill.coord.space.records import SeenSession as SeenSession
    from watchbill.coord.space.records import Session as Session
    from watchbill.coord.space.records import SpaceMeta as SpaceMeta
    from watchbill.coord.space.spaces import RequestConflictError as RequestConflictError
    from watchbill.coord.space.spaces import Space as Space
    from watchbill.coord.space.store import SpaceStore as SpaceStore
    from watchbill.coord.view.git import uncommitted as uncommitted
    from watchbill.coord.view.leases import LeaseConflictError as LeaseConflictError
    from watchbill.coord.view.leases import Leases as Leases
    from watchbill.coord.view.records import Manifest as Manifest
    from watchbill.coord.view.records import Packet as Packet
    from watchbill.coord.view.records import Run as Run
    from watchbill.coord.view.records import Signal as Signal
    from watchbill.coord.view.records import Task as Task
    from watchbill.coord.view.records import Validation as Validation
    from watchbill.coord.view.reports.findings import Issue as Issue
    from watchbill.coord.view.reports.findings import Report as Report
    from watchbill.coord.view.workspace_view import WorkspaceView as WorkspaceView
    from watchbill.coord.workspace import Workspace as Workspace
else:
    __getattr__, __all__ = lazy_exports(
        __name__,
        {
            "errors": ["BrokenRecordError", "ForbiddenError", "InvalidError"],
            "passports": ["Passport", "default_agent", "ensure_passport"],
            "space.desk": ["Desk"],
            "space.http.client": ["SpaceClient"],
            "space.http.identity": ["BoundPassports", "Identity"],
            "space.http.server": ["create_server", "refusal"],
            "space.mentions": ["Mentions"],
            "space.notifications": ["Notification"],
            "space.presence": ["Presence", "seen_sessions"],
            "space.records": [
                "Mention",
                "Message",
                "NotificationRecord",
                "Pointer",
                "SeenSession",
                "Session",
                "SpaceMeta",
            ],
            "space.spaces": ["RequestConflictError", "Space"],
            "space.store": ["SpaceStore"],
            "view.git": ["uncommitted"],
            "view.leases": ["LeaseConflictError", "Leases"],
            "view.records": ["Manifest", "Packet", "Run", "Signal", "Task", "Validation"],
            "view.reports.findings": ["Issue", "Report"],
            "view.workspace_view": ["WorkspaceView"],
            "workspace": ["Workspace"],
        },
    )
