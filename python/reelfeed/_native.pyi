from collections.abc import Callable
from typing import Any, TypeAlias, TypedDict

Handle: TypeAlias = object
Names: TypeAlias = tuple[bytes, ...] | None
Batch: TypeAlias = dict[str, Any]

# name, kind, dtype, shape, storage
RawColumn: TypeAlias = tuple[str, str, str, list[int], str]

# name, dtype, packed shape, address, packed offsets
Input: TypeAlias = tuple[bytes, str, bytes, int, bytes | None]
# format, codec, mode, quality, gop, fps, chunk_rows, threads, flags
WriterOptions: TypeAlias = tuple[str | None, str | None, int, int, int, int, int, int, int]

# The fields of rf_partition_opts
RawPartition: TypeAlias = tuple[
    int,
    int,
    int,
    bytes | None,
    bytes | None,
    bytes | None,
    Callable[[int, int, int], bytes] | None,
    float,
    float,
]

# key, packed offsets, whether in seconds, column, pad, mask, slides, relative_to, packed dims
RawWindow: TypeAlias = tuple[
    bytes, bytes, bool, bytes | None, int, int, bool, bytes | None, bytes | None
]
# The fields of rf_goal_opts
RawGoals: TypeAlias = tuple[
    tuple[tuple[str, str], ...], float, float, float, float, float, int, int
]

# The fields of rf_memory_scope
RawScope: TypeAlias = tuple[int, int, int, int, int]

class Opened(TypedDict):
    handle: Handle
    path: bytes
    format: str
    layout: str
    lengths: bytes
    version: int
    fps: float
    columns: list[RawColumn]
    episode_columns: list[RawColumn]
    skipped: list[tuple[str, str]]
    warning: str | None

def dataset_open(
    path: bytes,
    columns: Names,
    layout: str | None,
    version: int,
    raw_columns: Names,
    episodes: bytes | None,
    split: str | None,
    storage_options: tuple[tuple[str, str], ...],
    /,
) -> Opened: ...
def dataset_episode(dataset: Handle, episode: int, keys: Names, /) -> Batch: ...
def dataset_episode_data(dataset: Handle, episode: int, keys: Names, /) -> Batch: ...
def dataset_attributes(dataset: Handle, name: bytes, /) -> Batch: ...
def dataset_metadata(dataset: Handle, name: str, /) -> str | None: ...
def dataset_from_arrays(
    columns: tuple[Input, ...], lengths: bytes | None, fps: float, owner: object, /
) -> Opened: ...
def dataset_select(dataset: Handle, episodes: bytes, /) -> Opened: ...
def dataset_concat(*datasets: Handle) -> Opened: ...
def dataset_merge(*datasets: Handle) -> Opened: ...
def dataset_rename(dataset: Handle, names: tuple[tuple[str, str], ...], /) -> Opened: ...
def dataset_join(
    dataset: Handle, name: bytes, slices: tuple[tuple[bytes, int, int], ...], /
) -> Opened: ...
def split(count: int, fractions: bytes, seed: int, /) -> bytes: ...
def clips_select(clips: Handle, ids: bytes, /) -> tuple[Handle, int]: ...
def clips_weight(clips: Handle, weights: bytes, length: int, /) -> tuple[Handle, int]: ...
def clips_mix(
    sources: tuple[Handle, ...], weights: bytes | None, length: int, /
) -> tuple[Handle, int]: ...
def clips_create(
    dataset: Handle,
    num_steps: int,
    frameskip: int,
    keys_to_load: Names,
    keys_to_cache: Names,
    offsets: tuple[RawWindow, ...],
    drop_first: int,
    drop_last: int,
    goals: RawGoals | None,
    transforms: str | None,
    /,
) -> tuple[Handle, int]: ...
def clips_stats(clips: Handle, quantiles: bytes, samples: int, seed: int, /) -> Batch: ...
def reader_create(clips: Handle, cache_entries: int, /) -> Handle: ...
def reader_read(reader: Handle, epoch: int, ids: bytes, /) -> Batch: ...
def reader_stats(reader: Handle, /) -> dict[str, int]: ...
def augmenter_create(transforms: str, seed: int, cache_entries: int, /) -> Handle: ...
def augmenter_apply(augmenter: Handle, one: tuple[Input, ...], key: str | None, /) -> Any: ...
def holds_bfloat16(base: object, /) -> bool: ...
def augmenter_stats(augmenter: Handle, /) -> tuple[int, int, int, float]: ...
def memory_usage() -> list[tuple[str, tuple[int, int, int]]]: ...
def memory_scope_begin() -> RawScope: ...
def memory_scope_end(scope: RawScope, /) -> RawScope: ...
def loader_create(
    clips: Handle,
    batch_size: int,
    shuffle: tuple[int, int, int],
    seed: int,
    rank: int,
    world_size: int,
    partition: RawPartition,
    flags: int,
    threads: int,
    prefetch: int,
    memory: int,
    checkpoint_path: bytes | None,
    checkpoint_interval: int,
    sampler: Callable[[int], bytes | None] | None,
    sampler_length: int,
    transforms: str | None,
    frame_cache: int,
    local_ranks: int,
    cuda_device: int,
    most_skipped: float,
    skip_notes: list[tuple[int, str]],
    /,
) -> tuple[Handle, int]: ...
def loader_start(loader: Handle, /) -> bool: ...
def loader_reset(loader: Handle, /) -> bool: ...
def loader_load_checkpoint(loader: Handle, /) -> bool: ...
def loader_seek(loader: Handle, samples: int, /) -> None: ...
def loader_get_state(loader: Handle, /) -> str: ...
def loader_set_state(loader: Handle, json: str, /) -> None: ...
def loader_rebalance(loader: Handle, rates: bytes, /) -> bytes: ...
def loader_set_epoch(loader: Handle, epoch: int, /) -> None: ...
def loader_next(loader: Handle, /) -> Batch | None: ...
def loader_stats(loader: Handle, /) -> dict[str, Any]: ...
def writer_create(path: bytes, options: WriterOptions, /) -> Handle: ...
def writer_add(writer: Handle, columns: tuple[Input, ...], data: tuple[Input, ...], /) -> None: ...
def writer_close(writer: Handle, /) -> None: ...
def convert(
    sources: tuple[Handle, ...],
    path: bytes,
    options: WriterOptions,
    columns: Names,
    episodes: bytes | None,
    progress: Callable[[int, int], object] | None,
    /,
) -> None: ...
def parse_bytes(size: str, /) -> int: ...
def version() -> str: ...
def page_file_open(
    path: bytes, size: int, bytes_per_page: int, entries: int, flags: int, /
) -> tuple[object, str]: ...
def page_file_run(
    file: object, pages: tuple[tuple[object, int, int], ...], verb: str, /
) -> list[int]: ...
def page_file_flush(file: object, /) -> None: ...
def page_file_close(file: object, /) -> None: ...
