"""The exercises that come with oclnb: ten from the easiest to the hardest, and three extras."""

from oclnb.exercises.course.barriers import MISSING_BARRIER
from oclnb.exercises.course.coulomb import LOST_EXCLUSION, REACTION_FIELD
from oclnb.exercises.course.counters import BANK_CONFLICT, COALESCE, DIVERGENCE
from oclnb.exercises.course.first_steps import ANY_DEFINE, KINETIC_ENERGY, LAST_GROUP
from oclnb.exercises.course.pairs import LENNARD_JONES, MINIMUM_IMAGE
from oclnb.exercises.course.transfers import ROUND_TRIPS, ZERO_COPY

EXERCISES = (
    KINETIC_ENERGY,
    LAST_GROUP,
    ANY_DEFINE,
    ROUND_TRIPS,
    ZERO_COPY,
    MISSING_BARRIER,
    MINIMUM_IMAGE,
    LENNARD_JONES,
    LOST_EXCLUSION,
    REACTION_FIELD,
    COALESCE,
    BANK_CONFLICT,
    DIVERGENCE,
)
