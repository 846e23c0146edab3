"""NumPy with CuPy's manners, so that a host array where a device array belongs is an error."""

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

USED = {"functions": set(), "methods": set()}
# NumPy has others, such as `initial` and `where`, that CuPy lacks.
_KEYWORDS = {"axis", "copy", "dtype", "keepdims", "kind", "order", "out"}


class ndarray(NDArrayOperatorsMixin):
    def __init__(self, values):
        self.values = np.asarray(values)

    def __array__(self, *args, **kwargs):
        raise TypeError("A device array was used as a host array.")

    __array_function__ = __array__

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        assert method == "__call__"
        return _call(ufunc, args, kwargs)

    def __getattr__(self, name):
        if name.startswith("_") or name in ("columns", "base"):
            raise AttributeError(name)
        USED["methods"].add(name)
        found = getattr(self.values, name)
        return (lambda *a, **k: _call(found, a, k)) if callable(found) else _wrap(found)

    def get(self):
        return self.values.copy()

    def __getitem__(self, index):
        return _wrap(self.values[_unwrap(index, host=True)])

    def __setitem__(self, index, value):
        self.values[_unwrap(index, host=True)] = _unwrap(value)

    def __len__(self):
        return len(self.values)

    def __iter__(self):
        return map(_wrap, self.values)

    def __bool__(self):
        return bool(self.values)

    def __int__(self):
        return int(self.values)

    def __float__(self):
        return float(self.values)


class _Namespace:
    def __init__(self, module, prefix):
        self._module, self._prefix = module, prefix

    def __getattr__(self, name):
        USED["functions"].add(self._prefix + name)
        if name == "ndarray":
            return ndarray
        if name == "linalg":
            return _Namespace(np.linalg, "linalg.")
        if name in ("array", "asarray"):
            return lambda values, dtype=None: _upload(name, values, dtype)
        return lambda *args, **kwargs: _call(getattr(self._module, name), args, kwargs)


xp = _Namespace(np, "")


def _upload(name, values, dtype):
    if isinstance(values, ndarray):
        return ndarray(getattr(np, name)(values.values, dtype))
    return ndarray(np.array(values, dtype))


def _call(function, args, kwargs):
    assert kwargs.keys() <= _KEYWORDS, kwargs
    return _wrap(function(*_unwrap(args), **{key: _unwrap(value) for key, value in kwargs.items()}))


def _unwrap(value, host=False):
    if isinstance(value, list | tuple):
        return type(value)(_unwrap(item, host) for item in value)
    if isinstance(value, np.ndarray) and not host:
        raise TypeError("A host array was used as a device array.")
    return value.values if isinstance(value, ndarray) else value


def _wrap(value):
    return ndarray(value) if isinstance(value, np.ndarray | np.generic) else value
