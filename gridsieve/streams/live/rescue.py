"""Publishes the alarms of rescued recordings on `events`, where they are like any other alarm."""

from contextlib import closing

from gridsieve.formats.corrections import Corrections
from gridsieve.streams.live import wire
from gridsieve.streams.live.broker import Broker
from gridsieve.workers.cleaner import Output
from gridsieve.workers.encoder import Encoder
from gridsieve.workers.messages import Event
from gridsieve.workers.rescue import rescued_event


def announce(broker: Broker, corrections: Corrections, encoder: Encoder) -> list[Event]:
    """Publishes each rescue and withdrawal that is still owed, and returns them.

    Call it at the start and after each correction. If Kafka is away it raises InputError, and the next
    call sends them. With nothing owed it does not connect.
    """
    owed = [one for one in corrections.all() if one.rescued and one.announced < one.revision]
    events = [event for one in owed if (event := rescued_event(one, corrections.upload(one), encoder))]
    if events:
        with broker.explained(), closing(broker.producer()) as producer:
            broker.deliver(producer, wire.result_letters(Output(events=events)))
    for correction in owed:
        corrections.mark_announced(correction)
    return events
