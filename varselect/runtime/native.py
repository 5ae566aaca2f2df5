"""Kernels that numba compiles once, and that later runs load without it.

Importing numba and reading its own cache takes half a second, more than most formulas take to
cube. So a kernel's machine code is stored, and llvmlite alone links it. That code has no runtime
behind it: a kernel allocates nothing, and from Python takes C-ordered arrays, integers and named
tuples of them. Python sees an integer result only. A running kernel does not hold the GIL.
"""

import ctypes
import hashlib
import threading
from array import array
from collections.abc import Callable
from functools import wraps
from itertools import count
from typing import Any, cast

import llvmlite.binding as llvm
import numpy as np

from varselect.runtime import caches

_ENTRY = "varselect_kernel"
_OPTIONS: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_OPTIONS |= {"_nrt": False, "error_model": "numpy"}
# numba's own convention: a status, given the places for a result and an exception.
_Native = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_RESULT_WORDS = 8
# Where NumPy's C interface keeps an array's data, shape and strides, after Python's own header.
_OBJECT_HEADER, _ARRAY_FIELDS = object.__basicsize__, (0, 16, 24)

_lock = threading.Lock()
_unknown_to_numba: list[tuple[Callable[..., Any], Callable[..., Any]]] = []


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function`, for Python and for other kernels to call."""
    linked: dict[tuple[Any, ...], Any] = {}

    @wraps(function)
    def call(*arguments: Any) -> int:
        words = [0] * _RESULT_WORDS
        layout = _pack(arguments, words)
        if layout not in linked:
            with _lock:
                if layout not in linked:
                    linked[layout] = _link(_machine_code(call, layout))
        block = array("q", words)
        start, _ = block.buffer_info()
        run, _ = linked[layout]
        if run(start, start + 8 * (_RESULT_WORDS - 1), start + 8 * _RESULT_WORDS) > 0:
            raise RuntimeError(f"the kernel {function.__name__} raised an exception")
        return block[0]

    _unknown_to_numba.append((call, function))
    return cast(Function, call)


def _pack(values: tuple[Any, ...], words: list[int]) -> tuple[Any, ...]:
    """Append each integer, and each array's address, to `words`. Return their types."""
    layout: list[Any] = [type(values)]
    for value in values:
        if isinstance(value, np.ndarray):
            if not value.flags.c_contiguous:
                raise ValueError("a kernel's arrays must be contiguous")
            words.append(id(value))
            layout.append((value.dtype, value.ndim))
        elif isinstance(value, tuple):
            layout.append(_pack(value, words))
        else:
            words.append(value.__index__())
            layout.append(int)
    return tuple(layout)


def _machine_code(call: Callable[..., Any], layout: tuple[Any, ...]) -> bytes:
    # A kernel takes in the kernels and constants that its module imports, this file among them.
    sources = caches.source_digest(call.__module__)
    identity = f"{sources} {llvm.get_process_triple()} {_OBJECT_HEADER} {layout}"
    digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
    name = f"{call.__module__}.{call.__name__}-{digest}.kernel"
    return caches.cached(name, lambda: _compile(call, layout))


def _compile(call: Callable[..., Any], layout: tuple[Any, ...]) -> bytes:
    import numba
    from numba.extending import intrinsic, overload

    while _unknown_to_numba:
        wrapper, function = _unknown_to_numba.pop()
        overload(wrapper, jit_options=_OPTIONS, strict=False)(lambda *_, f=function: f)

    def numba_type(part: Any) -> Any:
        if part is int:
            return numba.int64
        if not isinstance(part[0], type):
            return numba.types.Array(numba.from_dtype(part[0]), part[1], "C")
        return numba.types.BaseTuple.from_types([*map(numba_type, part[1:])], part[0])

    arguments = numba_type(layout)

    def load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def word(address: Any, offset: int) -> Any:
            place = builder.add(address, address.type(offset))
            return builder.load(builder.inttoptr(place, address.type.as_pointer()))

        def take(kind: Any) -> Any:
            if members := getattr(kind, "types", None):
                return context.make_tuple(builder, kind, [*map(take, members)])
            value = word(values[0], next(offsets))
            if kind == numba.int64:
                return value
            view = context.make_array(kind)(context, builder)
            data, shape, strides = (word(value, _OBJECT_HEADER + at) for at in _ARRAY_FIELDS)
            context.populate_array(
                view,
                data=builder.inttoptr(data, view.data.type),
                shape=[word(shape, 8 * axis) for axis in range(kind.ndim)],
                strides=[word(strides, 8 * axis) for axis in range(kind.ndim)],
                itemsize=context.get_abi_sizeof(view.data.type.pointee),
                meminfo=None,
            )
            return view._getvalue()

        offsets = count(0, 8)
        return take(arguments)

    unpack: Any = intrinsic(lambda context, address: (arguments(address), load))
    jit: Any = numba.njit((numba.intp,), **_OPTIONS)
    [compiled] = jit(lambda address: call(*unpack(address))).overloads.values()
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    module.get_function(compiled.fndesc.mangled_name).name = _ENTRY
    return _target().emit_object(module)


def _link(code: bytes) -> tuple[Any, Any]:
    """The function, and the engine that keeps its code in memory."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return _Native(engine.get_function_address(_ENTRY)), engine


def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(opt=3, jit=True)
