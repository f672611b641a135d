"""The kinds of hint, their parser, the log that counts them, and our own estimates."""

from oclnb.hints.catalogue import KINDS, kind_named, transfer_kind
from oclnb.hints.groups import HintGroup, Total
from oclnb.hints.hint import Hint, parse_hint
from oclnb.hints.kinds import Kind
from oclnb.hints.log import HintLog

__all__ = [
    "KINDS",
    "Hint",
    "HintGroup",
    "HintLog",
    "Kind",
    "Total",
    "kind_named",
    "parse_hint",
    "transfer_kind",
]
