"""The model fleet: open-weight models on this machine and on attached servers, behind one OpenAI-compatible address."""

from typing import TYPE_CHECKING

from watchbill.base.lazy import lazy_exports

if TYPE_CHECKING:
    from watchbill.fleet.ensure import ServedModel as ServedModel
    from watchbill.fleet.ensure import ensure_model as ensure_model
    from watchbill.fleet.gateway.server import serve_fleet as serve_fleet
    from watchbill.fleet.inventory import ListedModel as ListedModel
    from watchbill.fleet.inventory import list_models as list_models
    from watchbill.fleet.local import local_fleet as local_fleet
    from watchbill.fleet.models.progress import OnProgress as OnProgress
    from watchbill.fleet.models.progress import size_text as size_text
    from watchbill.fleet.models.pull import pull_model as pull_model
    from watchbill.fleet.models.store import PulledModel as PulledModel
    from watchbill.fleet.models.store import remove_model as remove_model
    from watchbill.fleet.profile import Profile as Profile
    from watchbill.fleet.profile import machine_profile as machine_profile
    from watchbill.fleet.running import Endpoint as Endpoint
    from watchbill.fleet.runtimes.attached import attach_server as attach_server
    from watchbill.fleet.runtimes.attachments import Attachment as Attachment
    from watchbill.fleet.runtimes.attachments import detach_server as detach_server
else:
    __getattr__, __all__ = lazy_exports(
        __name__,
        {
            "ensure": ["ServedModel", "ensure_model"],
            "gateway.server": ["serve_fleet"],
            "inventory": ["ListedModel", "list_models"],
            "local": ["local_fleet"],
            "models.progress": ["OnProgress", "size_text"],
            "models.pull": ["pull_model"],
            "models.store": ["PulledModel", "remove_model"],
            "profile": ["Profile", "machine_profile"],
            "running": ["Endpoint"],
            "runtimes.attached": ["attach_server"],
            "runtimes.attachments": ["Attachment", "detach_server"],
        },
    )
