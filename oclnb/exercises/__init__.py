"""Exercises with checks that diagnose the mistake, and what it takes to write more of them."""

from oclnb.exercises.course import EXERCISES
from oclnb.exercises.exercise import Exercise
from oclnb.exercises.grading import Grades, grade
from oclnb.exercises.host_exercise import HostCase, HostExercise, HostRun
from oclnb.exercises.judging import Suspect, judge
from oclnb.exercises.kernel_exercise import Case, KernelExercise, Submission
from oclnb.exercises.progress import Progress
from oclnb.exercises.stepping import SmallInput
from oclnb.exercises.verdicts import Mistake, Passed
from oclnb.exercises.workbook import Workbook, get

__all__ = [
    "EXERCISES",
    "Case",
    "Exercise",
    "Grades",
    "HostCase",
    "HostExercise",
    "HostRun",
    "KernelExercise",
    "Mistake",
    "Passed",
    "Progress",
    "SmallInput",
    "Submission",
    "Suspect",
    "Workbook",
    "get",
    "grade",
    "judge",
]
