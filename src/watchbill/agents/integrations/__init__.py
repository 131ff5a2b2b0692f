"""The public seam for integrations: dispatchers, hooks, routers, listeners and settings."""

from typing import TYPE_CHECKING

from watchbill.base.lazy import lazy_exports

if TYPE_CHECKING:
    from watchbill.agents.integrations.channel_files import edit_channel_file as edit_channel_file
    from watchbill.agents.integrations.code import integration_settings as integration_settings
    from watchbill.agents.integrations.dispatchers import Delivery as Delivery
    from watchbill.agents.integrations.dispatchers import Dispatcher as Dispatcher
    from watchbill.agents.integrations.dispatchers import register_dispatcher as register_dispatcher
    from watchbill.agents.integrations.hooks import EVENTS as EVENTS
    from watchbill.agents.integrations.hooks import HookContext as HookContext
    from watchbill.agents.integrations.hooks import IntegrationMeta as IntegrationMeta
    from watchbill.agents.integrations.hooks import register_hook as register_hook
    from watchbill.agents.integrations.hooks import register_integration as register_integration
    from watchbill.agents.integrations.host import Host as Host
    from watchbill.agents.integrations.host import Hosted as Hosted
    from watchbill.agents.integrations.host import SenderRefusedError as SenderRefusedError
    from watchbill.agents.integrations.signing import SIGNATURE_HEADER as SIGNATURE_HEADER
    from watchbill.agents.integrations.signing import is_signed as is_signed
    from watchbill.agents.integrations.signing import post_signed as post_signed
else:
    __getattr__, __all__ = lazy_exports(
        __name__,
        {
            "channel_files": ["edit_channel_file"],
            "code": ["integration_settings"],
            "dispatchers": ["Delivery", "Dispatcher", "register_dispatcher"],
            "hooks": ["EVENTS", "HookContext", "IntegrationMeta", "register_hook", "register_integration"],
            "host": ["Host", "Hosted", "SenderRefusedError"],
            "signing": ["SIGNATURE_HEADER", "is_signed", "post_signed"],
        },
    )
