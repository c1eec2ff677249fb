"""A stage's memory, offsets and unsent messages in Redis, changed together or not at all."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from gridsieve.config.settings import RedisSettings
from gridsieve.errors import InputError
from gridsieve.streams.live.broker import Letter

FORMAT_VERSION = 1


class Overtaken(Exception):
    """Another worker has changed the shard's state since this one read it."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    token: bytes | None
    """Names the last commit. None if there has been none."""
    next_offsets: dict[int, int]
    """By each lane's place in the shard."""
    entries: dict[str, bytes]


def connect(settings: RedisSettings) -> redis.Redis:
    """The client retries nothing: a commit whose answer was lost must be found out by reading."""
    return redis.Redis(
        settings.host,
        settings.port,
        settings.db,
        username=settings.username,
        password=settings.password,
        ssl=settings.tls,
        ssl_ca_certs=settings.ca_file,
        socket_timeout=20,
        socket_connect_timeout=5,
        retry=Retry(NoBackoff(), 0),
    )


class Store:
    """The three hashes of one shard."""

    def __init__(self, client: redis.Redis, name: str) -> None:
        self._client: Any = client
        self._checkpoint, self._memory, self._outbox = (
            f"{name}:{part}" for part in ("checkpoint", "memory", "outbox")
        )

    def token(self) -> bytes | None:
        token: bytes | None = self._client.hget(self._checkpoint, "token")
        return token

    def load(self) -> Snapshot:
        checkpoint, entries = (
            self._client.pipeline().hgetall(self._checkpoint).hgetall(self._memory).execute()
        )
        if not checkpoint:
            return Snapshot(None, {}, {})
        if (version := int(checkpoint[b"format_version"])) != FORMAT_VERSION:
            raise InputError(
                f"the state in Redis has format {version}; this gridsieve reads {FORMAT_VERSION}"
            )
        entries = {key.decode(): value for key, value in entries.items()}
        offsets = {
            int(field.partition(b":")[2] or 0): int(offset)
            for field, offset in checkpoint.items()
            if field.startswith(b"next_offset")
        }
        return Snapshot(checkpoint[b"token"], offsets, entries)

    def commit(
        self,
        since: bytes | None,
        next_offsets: Mapping[int, int],
        changes: Mapping[str, bytes | None],
        letters: Sequence[Letter],
    ) -> bytes:
        """Returns the new token. Raises Overtaken, changing nothing, unless `since` is still the last one."""
        token = secrets.token_hex(8).encode()
        with self._client.pipeline() as transaction:
            transaction.watch(self._checkpoint)
            if transaction.hget(self._checkpoint, "token") != since:
                raise Overtaken
            transaction.multi()
            if kept := {key: value for key, value in changes.items() if value is not None}:
                transaction.hset(self._memory, mapping=kept)
            if gone := [key for key, value in changes.items() if value is None]:
                transaction.hdel(self._memory, *gone)
            if letters:
                transaction.hset(self._outbox, token, msgspec.msgpack.encode(letters))
            checkpoint = {"format_version": FORMAT_VERSION, "token": token} | {
                f"next_offset:{place}" if place else "next_offset": offset
                for place, offset in next_offsets.items()
            }
            transaction.hset(self._checkpoint, mapping=checkpoint)
            try:
                transaction.execute()
            except redis.WatchError:
                raise Overtaken from None
        return token

    def unsent(self) -> dict[bytes, list[Letter]]:
        """By the token of the commit that made them."""
        stored = self._client.hgetall(self._outbox)
        return {token: msgspec.msgpack.decode(value, type=list[Letter]) for token, value in stored.items()}

    def mark_sent(self, token: bytes) -> None:
        self._client.hdel(self._outbox, token)
