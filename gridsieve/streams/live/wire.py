"""How recordings, features, results and dead letters are written as Kafka messages."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from gridsieve.errors import InputError
from gridsieve.formats.sources import Upload
from gridsieve.streams.live.broker import (
    DEAD_LETTERS,
    EVENTS,
    FEATURES,
    MAX_MESSAGE_BYTES,
    RECORDINGS,
    VERDICTS,
    Letter,
    Record,
)
from gridsieve.workers.cleaner import Output
from gridsieve.workers.messages import FORMAT_VERSION, Features

_LONGEST_TEXT = 1000
_DEAD = "dead-letter-"


class OtherFormat(Exception):
    """Another release wrote these features. They must wait for a cleaner that reads them."""


class FeatureBatch(msgspec.Struct):
    """Faust costs about 100 microseconds a message, so one message carries many recordings' features."""

    format_version: int
    arrived_us: int
    """When the last of them reached Kafka."""
    features: list[Features]


class _Versioned(msgspec.Struct):
    format_version: int


def recording_letter(upload: Upload, device: str, max_bytes: int) -> Letter:
    """A file that cannot be sent still goes, empty and with the cause, so that it gets its verdict."""
    headers = [("source", upload.name.encode()), ("received-us", b"%d" % upload.received_us)]
    try:
        value = upload.cff()
        if len(value) > max_bytes:
            raise InputError(_too_large(len(value), max_bytes))
    except InputError as error:
        value = b""
        headers.append(("problem", str(error).encode()))
    return Letter(RECORDINGS, device.encode() or None, value, tuple(headers))


def upload_of(record: Record, max_bytes: int) -> Upload:
    """Only the value is needed. The key and each header are optional."""
    key, value = _text(record.key), record.value or b""
    received = record.headers.get("received-us") or b""
    problem = (
        _too_large(len(value), max_bytes) if len(value) > max_bytes else _text(record.headers.get("problem"))
    )
    return Upload(
        name=_source(record),
        received_us=int(received) if received.isdigit() and len(received) <= 17 else record.appended_us,
        contents=(value,),
        problem=problem or None,
        key=key,
    )


def feature_letters(features: Iterable[Features], arrived_us: int, partitions: int) -> Iterator[Letter]:
    """All of a pool's features go to one partition, and so to one cleaner."""
    by_partition = defaultdict(list)
    for one in features:
        by_partition[zlib.crc32(one.origin.pool.encode()) % partitions].append(one)
    for partition, batch in by_partition.items():
        value = msgspec.msgpack.encode(FeatureBatch(FORMAT_VERSION, arrived_us, batch))
        yield Letter(FEATURES, None, value, partition=partition)


def features_of(record: Record) -> FeatureBatch:
    try:
        version = msgspec.msgpack.decode(record.value or b"", type=_Versioned).format_version
        if version != FORMAT_VERSION:
            raise OtherFormat(
                f"the features have format {version}, and this gridsieve reads {FORMAT_VERSION}"
            )
        return msgspec.msgpack.decode(record.value or b"", type=FeatureBatch)
    except msgspec.DecodeError as error:
        raise InputError(f"not a batch of features: {error}") from None


def result_letters(output: Output) -> Iterator[Letter]:
    for topic, messages in ((EVENTS, output.events), (VERDICTS, output.verdicts)):
        for message in messages:
            yield Letter(topic, message.id.encode(), msgspec.json.encode(message))


def dead_letter(topic: str, record: Record, cause: str) -> Letter:
    """The message as it came, with headers that say where from and why.

    Compression lets a message past the broker's limit, so one that would not fit goes without its value.
    """
    texts = {name: _text(record.headers.get(name)) for name in ("received-us", "problem")}
    about = {"cause": cause, "topic": topic, "partition": record.partition, "offset": record.offset}
    texts |= {"source": _source(record)} | {_DEAD + name: str(value) for name, value in about.items()}
    value = record.value or b""
    if len(value) > MAX_MESSAGE_BYTES:
        value, texts["problem"] = b"", cause
    headers = tuple((name, text[:_LONGEST_TEXT].encode()) for name, text in texts.items() if text)
    return Letter(DEAD_LETTERS, record.key and record.key[:_LONGEST_TEXT], value, headers)


def about_dead(record: Record) -> dict[str, str]:
    """A dead letter's `cause`, `topic`, `partition` and `offset`, and its `source` if it has one."""
    about = {
        name: _text(record.headers.get(_DEAD + name)) for name in ("cause", "topic", "partition", "offset")
    }
    return about | {"source": _text(record.headers.get("source"))}


def revived(record: Record) -> Letter:
    """A dead letter as the message that it was."""
    about = about_dead(record)
    headers = tuple((name, value) for name, value in record.headers.items() if not name.startswith(_DEAD))
    if about["topic"] == FEATURES and about["partition"].isdecimal():
        return Letter(FEATURES, record.key, record.value or b"", headers, int(about["partition"]))
    return Letter(RECORDINGS, record.key, record.value or b"", headers)


def _source(record: Record) -> str:
    return _text(record.headers.get("source")) or f"message-{record.partition}-{record.offset}.cff"


def _text(raw: bytes | None) -> str:
    return (raw or b"")[:_LONGEST_TEXT].decode(errors="backslashreplace")


def _too_large(size_bytes: int, max_bytes: int) -> str:
    return f"it is too large: {size_bytes:,} bytes, where the limit is {max_bytes:,} (live.max_recording_mb)"
