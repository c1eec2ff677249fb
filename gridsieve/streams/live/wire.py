"""How recordings, samples, features, results and dead letters are written as Kafka messages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import msgspec

from gridsieve.errors import InputError
from gridsieve.formats.sources import Upload
from gridsieve.streams.live.broker import (
    DEAD_LETTERS,
    EVENTS,
    FEATURES,
    GAS_SAMPLES,
    MAX_MESSAGE_BYTES,
    PD_MEASUREMENTS,
    RECORDINGS,
    TOPICS,
    VERDICTS,
    Letter,
    Record,
)
from gridsieve.workers.cleaner import Output
from gridsieve.workers.diagnoses import Diagnosis, Measurement, Rejection, Sample
from gridsieve.workers.messages import FORMAT_VERSION, Event, Features, Verdict, by_partition

_LONGEST_TEXT = 1000
_DEAD = "dead-letter-"
_Message = TypeVar("_Message")
_Json = TypeVar("_Json", Event, Diagnosis, Sample)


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
    for partition, batch in by_partition(features, partitions).items():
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
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"not a batch of features: {error}") from None


def result_letters(output: Output) -> Iterator[Letter]:
    for topic, messages in ((EVENTS, output.events), (VERDICTS, output.verdicts)):
        for message in messages:
            yield json_letter(topic, message)


def json_letter(topic: str, message: Event | Verdict | Diagnosis) -> Letter:
    return Letter(topic, message.id.encode(), msgspec.json.encode(message))


def message_of(record: Record, kind: type[_Json]) -> _Json:
    try:
        message = msgspec.json.decode(record.value or b"", type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"not a valid {kind.__name__.lower()}: {error}") from None
    if message.format_version != FORMAT_VERSION:
        raise InputError(f"it has format {message.format_version}, and this gridsieve reads {FORMAT_VERSION}")
    return message


def feed_letter(item: Sample | Measurement | Rejection) -> Letter:
    """A row or file that cannot be sent still goes, empty and with the cause, to become a dead letter."""
    source = ("source", item.source.encode())
    if isinstance(item, Sample):
        return Letter(GAS_SAMPLES, item.transformer.encode(), msgspec.json.encode(item), (source,))
    if isinstance(item, Measurement):
        headers = (source, ("time", item.time.encode())) if item.time else (source,)
        return Letter(PD_MEASUREMENTS, item.transformer.encode() or None, item.content, headers)
    topic = GAS_SAMPLES if item.kind == "dga" else PD_MEASUREMENTS
    return Letter(topic, None, b"", (source, ("problem", item.cause.encode())))


def sample_of(record: Record) -> Sample:
    """The key and the header `source` stand in for fields that the value lacks."""
    if problem := _text(record.headers.get("problem")):
        raise InputError(problem)
    sample = message_of(record, Sample)
    source = sample.source[:_LONGEST_TEXT] or _text(record.headers.get("source"))
    return msgspec.structs.replace(sample, transformer=sample.transformer or _text(record.key), source=source)


def measurement_of(record: Record, max_bytes: int) -> Measurement:
    value, headers = record.value or b"", record.headers
    if problem := _text(headers.get("problem")):
        raise InputError(problem)
    if len(value) > max_bytes:
        raise InputError(_too_large(len(value), max_bytes))
    return Measurement(_text(headers.get("source")), value, _text(record.key), _text(headers.get("time")))


def read(
    topic: str, records: Sequence[Record], decode: Callable[[Record], _Message]
) -> tuple[list[tuple[Record, _Message]], list[Letter]]:
    """Each record with its message, and a dead letter for each that holds none."""
    found, dead = [], []
    for record in records:
        try:
            found.append((record, decode(record)))
        except InputError as error:
            dead.append(dead_letter(topic, record, str(error)))
    return found, dead


def dead_letter(topic: str, record: Record, cause: str) -> Letter:
    """The message as it came, with headers that say where from and why.

    Compression lets a message past the broker's limit, so one that would not fit goes without its value.
    """
    texts = {name: _text(record.headers.get(name)) for name in ("received-us", "time", "problem")}
    about = {"cause": cause, "topic": topic, "partition": record.partition, "offset": record.offset}
    source = _source(record) if topic == RECORDINGS else _text(record.headers.get("source"))
    texts |= {"source": source} | {_DEAD + name: str(value) for name, value in about.items()}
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


def revived(record: Record, feature_partitions: int) -> Letter:
    """A dead letter as the message that it was. Features go back to their partition, if there is such."""
    about = about_dead(record)
    headers = tuple(
        (name, value or b"") for name, value in record.headers.items() if not name.startswith(_DEAD)
    )
    if about["topic"] == FEATURES and about["partition"] in map(str, range(feature_partitions)):
        return Letter(FEATURES, record.key, record.value or b"", headers, int(about["partition"]))
    topic = about["topic"] if about["topic"] in TOPICS else RECORDINGS
    return Letter(topic, record.key, record.value or b"", headers)


def _source(record: Record) -> str:
    return _text(record.headers.get("source")) or f"message-{record.partition}-{record.offset}.cff"


def _text(raw: bytes | None) -> str:
    return (raw or b"")[:_LONGEST_TEXT].decode(errors="backslashreplace")


def _too_large(size_bytes: int, max_bytes: int) -> str:
    return f"it is too large: {size_bytes:,} bytes, where the limit is {max_bytes:,} (live.max_recording_mb)"
