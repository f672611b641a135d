"""The kinds of hint, their parser, the log that counts them, and our own estimates."""

from oclnb.hints.catalogue import KINDS, transfer_kind
from oclnb.hints.costs import Cost
from oclnb.hints.diagnosis import Command, Diagnosis
from oclnb.hints.groups import HintGroup, Total
from oclnb.hints.hint import Hint, parse_hint
from oclnb.hints.kinds import Kind
from oclnb.hints.log import HintLog
from oclnb.hints.opinion import SecondOpinion
from oclnb.hints.recording import OperationRecord, Recording

__all__ = [
    "KINDS",
    "Command",
    "Cost",
    "Diagnosis",
    "Hint",
    "HintGroup",
    "HintLog",
    "Kind",
    "OperationRecord",
    "Recording",
    "SecondOpinion",
    "Total",
    "parse_hint",
    "transfer_kind",
]
