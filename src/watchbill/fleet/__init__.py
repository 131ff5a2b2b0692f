"""The model fleet: open-weight models on your machines and attached servers, behind one OpenAI-compatible address."""

from typing import TYPE_CHECKING

from watchbill.base.lazy import lazy_exports

if TYPE_CHECKING:
    from watchbill.fleet.benchmark import bench_model as bench_model
    from watchbill.fleet.client import TextResult as TextResult
    from watchbill.fleet.client import TextRun as TextRun
    from watchbill.fleet.client import estimate_text as estimate_text
    from watchbill.fleet.client import fleet_health as fleet_health
    from watchbill.fleet.client import fleet_picture as fleet_picture
    from watchbill.fleet.client import run_text as run_text
    from watchbill.fleet.contract import CONTRACTS as CONTRACTS
    from watchbill.fleet.contract import Estimate as Estimate
    from watchbill.fleet.contract import Health as Health
    from watchbill.fleet.doctor import Diagnosis as Diagnosis
    from watchbill.fleet.doctor import diagnose_fleet as diagnose_fleet
    from watchbill.fleet.ensure import ServedModel as ServedModel
    from watchbill.fleet.ensure import ensure_model as ensure_model
    from watchbill.fleet.gateway.server import Daemon as Daemon
    from watchbill.fleet.gateway.server import Listening as Listening
    from watchbill.fleet.gateway.server import serve_fleet as serve_fleet
    from watchbill.fleet.inventory import ListedModel as ListedModel
    from watchbill.fleet.inventory import list_models as list_models
    from watchbill.fleet.local import local_fleet as local_fleet
    from watchbill.fleet.models.progress import OnProgress as OnProgress
    from watchbill.fleet.models.progress import size_text as size_text
    from watchbill.fleet.models.pull import pull_model as pull_model
    from watchbill.fleet.models.store import PulledModel as PulledModel
    from watchbill.fleet.models.store import find_pulled as find_pulled
    from watchbill.fleet.models.store import remove_model as remove_model
    from watchbill.fleet.nodes.envelope import Envelope as Envelope
    from watchbill.fleet.nodes.envelope import sign as sign
    from watchbill.fleet.nodes.envelope import verify as verify
    from watchbill.fleet.nodes.membership import invite_node as invite_node
    from watchbill.fleet.nodes.membership import join_fleet as join_fleet
    from watchbill.fleet.nodes.membership import leave_fleet as leave_fleet
    from watchbill.fleet.nodes.membership import remove_node as remove_node
    from watchbill.fleet.placement.picture import Node as Node
    from watchbill.fleet.placement.picture import Offer as Offer
    from watchbill.fleet.placement.picture import Picture as Picture
    from watchbill.fleet.placement.plan import Placement as Placement
    from watchbill.fleet.placement.plan import Plan as Plan
    from watchbill.fleet.placement.plan import plan_model as plan_model
    from watchbill.fleet.placement.ranking import short_id as short_id
    from watchbill.fleet.placement.recommend import Recommendation as Recommendation
    from watchbill.fleet.placement.recommend import recommend_models as recommend_models
    from watchbill.fleet.placement.speed import Figure as Figure
    from watchbill.fleet.profile import Profile as Profile
    from watchbill.fleet.profile import machine_profile as machine_profile
    from watchbill.fleet.registry.catalogue import registry_folder as registry_folder
    from watchbill.fleet.registry.catalogue import subject_of as subject_of
    from watchbill.fleet.registry.corpus import Measurement as Measurement
    from watchbill.fleet.registry.corpus import Summary as Summary
    from watchbill.fleet.registry.corpus import System as System
    from watchbill.fleet.registry.corpus import read_measurements as read_measurements
    from watchbill.fleet.registry.corpus import read_systems as read_systems
    from watchbill.fleet.registry.corpus import save_measurements as save_measurements
    from watchbill.fleet.registry.corpus import summarise as summarise
    from watchbill.fleet.registry.outcomes import Outcomes as Outcomes
    from watchbill.fleet.registry.outcomes import added_up as added_up
    from watchbill.fleet.registry.outcomes import outcomes_path as outcomes_path
    from watchbill.fleet.registry.outcomes import read_outcomes as read_outcomes
    from watchbill.fleet.registry.outcomes import save_outcomes as save_outcomes
    from watchbill.fleet.registry.traffic import measurements_of_runs as measurements_of_runs
    from watchbill.fleet.running import Endpoint as Endpoint
    from watchbill.fleet.runtimes.attached import attach_server as attach_server
    from watchbill.fleet.runtimes.attachments import Attachment as Attachment
    from watchbill.fleet.runtimes.attachments import detach_server as detach_server
else:
    __getattr__, __all__ = lazy_exports(
        __name__,
        {
            "benchmark": ["bench_model"],
            "client": ["TextResult", "TextRun", "estimate_text", "fleet_health", "fleet_picture", "run_text"],
            "contract": ["CONTRACTS", "Estimate", "Health"],
            "doctor": ["Diagnosis", "diagnose_fleet"],
            "ensure": ["ServedModel", "ensure_model"],
            "gateway.server": ["Daemon", "Listening", "serve_fleet"],
            "inventory": ["ListedModel", "list_models"],
            "local": ["local_fleet"],
            "models.progress": ["OnProgress", "size_text"],
            "models.pull": ["pull_model"],
            "models.store": ["find_pulled", "PulledModel", "remove_model"],
            "nodes.envelope": ["Envelope", "sign", "verify"],
            "nodes.membership": ["invite_node", "join_fleet", "leave_fleet", "remove_node"],
            "placement.picture": ["Node", "Offer", "Picture"],
            "placement.plan": ["Placement", "Plan", "plan_model"],
            "placement.ranking": ["short_id"],
            "placement.recommend": ["Recommendation", "recommend_models"],
            "placement.speed": ["Figure"],
            "profile": ["Profile", "machine_profile"],
            "registry.catalogue": ["registry_folder", "subject_of"],
            "registry.corpus": [
                "Measurement",
                "Summary",
                "System",
                "read_measurements",
                "read_systems",
                "save_measurements",
                "summarise",
            ],
            "registry.traffic": ["measurements_of_runs"],
            "running": ["Endpoint"],
            "runtimes.attached": ["attach_server"],
            "runtimes.attachments": ["Attachment", "detach_server"],
            "registry.outcomes": ["Outcomes", "added_up", "outcomes_path", "read_outcomes", "save_outcomes"],
        },
    )
