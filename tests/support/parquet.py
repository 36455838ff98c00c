"""A table with every kind of column that Parquet's reader takes."""

import numpy as np
import pyarrow as pa

ROWS = 700


def sometimes(values, every=5):
    return [None if row % every == 2 else value for row, value in enumerate(values)]


def table_of_everything():
    rng = np.random.default_rng(0)
    integers = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
    columns = {t: rng.integers(np.iinfo(t).min, np.iinfo(t).max, ROWS, t) for t in integers}
    words = [f"pick up é {row // 9}" * (row % 4) for row in range(ROWS)]
    columns |= {
        "step": np.arange(ROWS),
        "float32": rng.random(ROWS, "f4"),
        "float64": sometimes(rng.random(ROWS)),
        "flag": rng.random(ROWS) > 0.3,
        "gaps": pa.array(sometimes(range(ROWS)), pa.int32()),
        "text": sometimes(words),
        "bytes": [rng.bytes(row % 7) for row in range(ROWS)],
        "vector": pa.array(list(rng.random((ROWS, 7), "f4"))),
        "grid": rng.integers(0, 9, (ROWS, 2, 3, 4)).tolist(),
        "pair": [[word, "b"] for word in words],
        "ragged": sometimes([list(range(row % 5)) for row in range(ROWS)], 7),
        "words": sometimes([sometimes(word.split(), 3) for word in words]),
        "deep": [[sometimes([0.5] * n, 3) for n in range(row % 6)] for row in range(ROWS)],
        "arm": [{"angle": row / 2, "hand": {"open": row % 3 == 0}} for row in range(ROWS)],
        "events": [
            sometimes(
                [{"role": "é" * n, "at": n or None, "calls": ["x"] * n} for n in range(r % 5)]
            )
            for r in range(ROWS)
        ],
    }
    return pa.table(columns)
