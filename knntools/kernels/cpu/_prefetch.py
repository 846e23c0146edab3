"""Ask for a row of an array before it is needed, so that the waits for scattered rows overlap.

Numba's cache misses edits to a helper in another file. That is harmless here, since a prefetch
cannot change a result.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload

from ..._utils.arrays import Array

_LINE, _LINES = 64, 4  # bytes, and how many. The processor fetches the rest of a long row itself.


def prefetch(X: Array, row: int) -> None:
    """It does nothing unless it is compiled."""


@overload(prefetch)
def _compile_prefetch(X, row):  # type: ignore[no-untyped-def]
    return lambda X, row: _prefetch_lines(X, row)


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch_lines(_: Any, X: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array = context.make_array(X)(context, builder, args[0])
        offset = builder.mul(builder.extract_value(array.strides, 0), args[1])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        start = cgutils.pointer_add(builder, array.data, offset, cgutils.voidptr_t)
        to_read, keep_near, is_data = map(cgutils.int32_t, (0, 3, 1))
        for line in range(_LINES):
            pointer = builder.gep(start, [cgutils.intp_t(line * _LINE)])
            builder.call(function, [pointer, to_read, keep_near, is_data])

    return types.void(X, types.intp), generate
