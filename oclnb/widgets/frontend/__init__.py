"""What widgets with a front end of our own share: finding their bundle, and sending it once."""

from oclnb.widgets.frontend.bundled import BundledWidget, bundle_fault

__all__ = ["BundledWidget", "bundle_fault"]
