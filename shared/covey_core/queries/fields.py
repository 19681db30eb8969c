"""numpy arrays as validated fields. On the wire they are a shape and little-endian bytes in base64."""

import base64
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema

from covey_core.base.arrays import Array
from covey_core.base.documents import require
from covey_core.kernels.cpu.tiles import COORDINATE_LIMIT

_SCHEMA = WithJsonSchema(
    {
        "type": "object",
        "properties": {"shape": {"type": "array", "items": {"type": "integer"}}, "data": {"type": "string"}},
        "required": ["shape", "data"],
    }
)


def _reader(dtype: str, n_axes: int, limit: float) -> PlainValidator:
    """A validator for arrays with so many axes, none of them empty, whose values lie within ±`limit`."""

    def read(value: Any) -> Array:
        try:
            if isinstance(value, dict):
                value = np.frombuffer(base64.b64decode(value["data"]), dtype).reshape(value["shape"])
            array = np.array(value, dtype, order="C")
        except (KeyError, TypeError, OverflowError):
            raise ValueError("not an array") from None
        require(array.ndim == n_axes and array.size > 0, f"needs {n_axes} axes, none empty")
        require(-limit <= array.min() and array.max() <= limit, f"values must be finite, within ±{limit:g}")
        return array

    return PlainValidator(read)


def _write(array: Array) -> dict[str, Any]:
    """An array as it goes on the wire."""
    return {"shape": array.shape, "data": base64.b64encode(array.tobytes()).decode()}


_WRITER = PlainSerializer(_write)

Reals = Annotated[Array, _reader("<f8", 1, 1e100), _WRITER, _SCHEMA]  # A vector of float64.
Whole = Annotated[Array, _reader("<i8", 1, 2**53), _WRITER, _SCHEMA]  # A vector of int64, each exact as a float.
Points = Annotated[Array, _reader("<f4", 2, 2 * COORDINATE_LIMIT), _WRITER, _SCHEMA]  # (points, dims) of float32.
RealCube = Annotated[Array, _reader("<f8", 3, 1e100), _WRITER, _SCHEMA]  # Three axes of float64.
WholeCube = Annotated[Array, _reader("<i8", 3, 2**53), _WRITER, _SCHEMA]  # Three axes of int64.
ByteTable = Annotated[Array, _reader("u1", 2, 255), _WRITER, _SCHEMA]  # A matrix of uint8.
Seed = Annotated[int, Field(ge=0, lt=2**63)]
