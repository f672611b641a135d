"""Why a kernel takes the time that it does: counters, assembly, the roofline, and more."""

from oclnb.emulator.place import Place
from oclnb.profiling.counters.access import Access
from oclnb.profiling.counters.changes import CounterChanges, compare_profiles
from oclnb.profiling.counters.costing.verdict import BOUNDS, KernelVerdict
from oclnb.profiling.counters.counts import COUNTERS, Counts
from oclnb.profiling.counters.models import MODELS, GpuModel
from oclnb.profiling.counters.profiler import profile
from oclnb.profiling.counters.result import Finding, Profile
from oclnb.profiling.emulation import Emulation, emulate
from oclnb.profiling.listings.changes import ListingChanges, compare_listings
from oclnb.profiling.listings.listing import Listing
from oclnb.profiling.listings.targets import assembly
from oclnb.profiling.memory_check import MemoryReport, check_memory
from oclnb.profiling.peaks import peak_bandwidth, peak_flops
from oclnb.profiling.roofline import Roofline, RooflinePoint, measure_roofline
from oclnb.profiling.scaling import Scaling, measure_scaling
from oclnb.profiling.strategies import StrategyRun, StrategyRuns, compare_strategies
from oclnb.profiling.work import PairCount, count_pairs, flops

__all__ = [
    "BOUNDS",
    "COUNTERS",
    "MODELS",
    "Access",
    "CounterChanges",
    "Counts",
    "Emulation",
    "Finding",
    "GpuModel",
    "KernelVerdict",
    "Listing",
    "ListingChanges",
    "MemoryReport",
    "PairCount",
    "Place",
    "Profile",
    "Roofline",
    "RooflinePoint",
    "Scaling",
    "StrategyRun",
    "StrategyRuns",
    "assembly",
    "check_memory",
    "compare_listings",
    "compare_profiles",
    "compare_strategies",
    "count_pairs",
    "emulate",
    "flops",
    "measure_roofline",
    "measure_scaling",
    "peak_bandwidth",
    "peak_flops",
    "profile",
]
