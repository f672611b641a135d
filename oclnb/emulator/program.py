"""A source, compiled for the virtual GPU."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from oclnb.emulator.clang import HEADERS, run_clang
from oclnb.emulator.ir.optimising import AS_TEXT, inline_into
from oclnb.emulator.ir.syntax import NAME, Function, parameters_of, source_name, split_list
from oclnb.emulator.ir.types import TypeTable
from oclnb.emulator.translating.kernel import VirtualKernel
from oclnb.errors import InputError

EXTENSIONS = (
    *("cl_khr_fp64", "cl_khr_fp16", "cl_khr_byte_addressable_store"),
    *("cl_khr_global_int32_base_atomics", "cl_khr_global_int32_extended_atomics"),
    *("cl_khr_local_int32_base_atomics", "cl_khr_local_int32_extended_atomics"),
    *("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"),
    *("cl_khr_subgroups", "cl_khr_subgroup_shuffle", "cl_khr_subgroup_shuffle_relative"),
    *("cl_khr_subgroup_non_uniform_vote", "cl_khr_subgroup_ballot"),
)
"""All that the virtual GPU can run."""

_FEATURES = ("images", "int64", "generic_address_space", "atomic_order_acq_rel")  # Of OpenCL C 3.
_FRONT_END = (
    *("-x", "cl", "-target", "spir64", "-O3", "-Xclang", "-disable-llvm-passes", *AS_TEXT),
    "-cl-std=CL1.2",  # As drivers take a source that names no version.
    *("-cl-no-stdinc", "-Xclang", "-fdeclare-opencl-builtins"),
    *("-include", str(HEADERS / "virtual_gpu.h"), "-cl-kernel-arg-info"),
    "-fdebug-compilation-dir=.",  # Clang would otherwise cut the working folder out of paths.
    "-fno-strict-aliasing",  # NVIDIA's compiler reads an int again after any store of a float.
    "-fno-jump-tables",
    "-D__OPENCL_VERSION__=300",  # That of the device, which clang leaves to a driver.
    "-Dasm=__asm__",  # As in NVIDIA's compiler. Only a kernel that uses it is then refused.
    *("-Xclang", "-disable-lifetime-markers"),  # With them, `break` and `continue` take detours.
)
# The virtual GPU decides for itself how to optimise, and what to record for a debugger.
# Its own header needs OpenCL C 1.2, which takes any earlier source.
_IGNORED_FLAG = re.compile(r"-cl-opt-disable|-g|-O\d|-cl-(nv|intel)-.*|-cl-std=CL1\.[01]")
_KERNEL = re.compile(rf"^define [^@]*spir_kernel [^@]*@({NAME})\(.*", re.MULTILINE)
_SPACES = ("value", "global", "constant", "local")


class KernelParameter(NamedTuple):
    """One parameter of a kernel.

    Attributes:
        name: its name in the source.
        space: "global", "constant" or "local" for a pointer; or "value", "image" or "sampler".
        declared: its type as the source spells it, such as "real*".
        base: the same without typedefs, such as "float4*".
        qualifiers: of "const", "restrict" and "volatile"; for an image, such as "read_only".
        nbytes: the size of a value.
    """

    name: str
    space: str
    declared: str
    base: str
    qualifiers: tuple[str, ...]
    nbytes: int


class KernelSignature(NamedTuple):
    """What a kernel takes, and its `reqd_work_group_size` if it has one."""

    symbol: str
    parameters: tuple[KernelParameter, ...]
    required_size: tuple[int, ...] | None


class VirtualProgram:
    """OpenCL C, through clang's front end. A source with errors raises `CompilerError`.

    Args:
        text: the source. `#line` marks in it name the files that messages give.
        flags: as for `clBuildProgram`.
        extensions: those that the source sees, of `EXTENSIONS`.

    Attributes:
        signatures: of each kernel, by name.
    """

    def __init__(
        self, text: str, flags: Iterable[str] = (), extensions: Iterable[str] = EXTENSIONS
    ) -> None:
        extensions = sorted(extensions)
        # Clang knows the extensions of sub-groups only in later languages, so our header has them.
        offered = [name for name in extensions if "subgroup" not in name]
        offered += [f"__opencl_c_{name}" for name in _FEATURES]
        offered += ["__opencl_c_fp64"] if "cl_khr_fp64" in extensions else []
        self._text = text
        self._flags = (
            *_FRONT_END,
            *("-Xclang", "-cl-ext=" + ",".join(["-all", *(f"+{name}" for name in offered)])),
            *(f"-D__OCLNB_{name}" for name in extensions),
            *(flag for flag in flags if not _IGNORED_FLAG.fullmatch(flag)),
        )
        module = _front_end(text, self._flags, True)
        types, lists = TypeTable(module), dict(re.findall(r"^(!\d+) = !\{(.*)\}", module, re.M))
        self.signatures = {
            source_name(found[1].strip('"')): _signature(found, types, lists)
            for found in _KERNEL.finditer(module)
        }

    def signature(self, name: str) -> KernelSignature:
        if name not in self.signatures:
            known = ", ".join(self.signatures) or "none"
            raise InputError(f"the program has no kernel {name!r}; it has {known}")
        return self.signatures[name]

    def kernel(self, name: str, *, optimise: bool = True) -> VirtualKernel:
        """A kernel, translated. What cannot be emulated raises `UnsupportedError`, with its line.

        Args:
            name: the kernel's.
            optimise: as a GPU's compiler would. Otherwise every access of the source stays, on
                its own line, and every variable is in private memory.
        """
        return _translated(self._text, self._flags, name, self.signature(name).symbol, optimise)


@functools.lru_cache(maxsize=32)
def _front_end(text: str, flags: tuple[str, ...], optimise: bool) -> str:
    return run_clang([*flags, "-gline-tables-only" if optimise else "-g"], text)


@functools.lru_cache(maxsize=64)
def _translated(
    text: str, flags: tuple[str, ...], name: str, symbol: str, optimise: bool
) -> VirtualKernel:
    module = _front_end(text, flags, optimise)
    # From release 21 on, a kernel only calls this function.
    if f"@__clang_ocl_kern_imp_{symbol}(" in module:
        symbol = f"__clang_ocl_kern_imp_{symbol}"
    function = Function.parse(inline_into(module, symbol, optimise=optimise), symbol)
    return VirtualKernel(name, function, by_lines=not optimise)


def _signature(found: re.Match[str], types: TypeTable, lists: dict[str, str]) -> KernelSignature:
    attached = {
        key: [re.sub(r'^i32 |^!"|"$', "", each) for each in split_list(lists[node])]
        for key, node in re.findall(r"!(kernel_arg_\w+|reqd_work_group_size) (!\d+)", found[0])
    }
    parameters = []
    for index, text in enumerate(parameters_of(found[0])):
        name, space, declared, base, qualifiers, access = (
            attached[f"kernel_arg_{key}"][index]
            for key in ("name", "addr_space", "type", "base_type", "type_qual", "access_qual")
        )
        base = re.sub(r" __attribute__\(\(ext_vector_type\((\d+)\)\)\)", r"\1", base)
        space = _SPACES[int(space)]
        if base.startswith("image"):
            space, qualifiers = "image", access
        elif base == "sampler_t":
            space = "sampler"
        nbytes = (types.by_value(text) or types.read(text)[0]).size
        parameters.append(
            KernelParameter(name, space, declared, base, tuple(qualifiers.split()), nbytes)
        )
    required = tuple(map(int, attached.get("reqd_work_group_size", ()))) or None
    return KernelSignature(found[1].strip('"'), tuple(parameters), required)
