"""What lies between widgets and the browser: their bundles, and the order of their messages."""

from oclnb.widgets.frontend.bundled import BundledWidget, bundle_fault
from oclnb.widgets.frontend.subshells import keep_messages_on_main_shell

__all__ = ["BundledWidget", "bundle_fault", "keep_messages_on_main_shell"]
