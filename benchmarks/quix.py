"""A worker on Quix Streams: `python -m benchmarks.quix stock|encoder|cleaner`, with gridsieve's settings.

`stock` is the whole stock pipeline. The others are gridsieve's own stages, with the same state in Redis.
Each does its work at Quix's checkpoints, before the offsets are committed, so each is at-least-once.
"""

import json
import sys
from collections import defaultdict

from quixstreams import Application
from quixstreams.sinks import BaseSink

from benchmarks import stock
from gridsieve.config.settings import load_settings
from gridsieve.formats.comtrade.cff import split_cff
from gridsieve.streams.live.broker import EVENTS, MAX_MESSAGE_BYTES, STAGES, VERDICTS, Letter, Record
from gridsieve.streams.live.stages import CleanerStage, EncoderStage

# For each: the stage whose topic and group it takes, and the most messages and seconds to a checkpoint.
_WORKERS = {
    "stock": ("encoder", stock.WINDOW, 15),
    "encoder": ("encoder", 1500, 1),
    "cleaner": ("cleaner", 100, 0.3),
}


class StockStage:
    def __init__(self, send):
        self._send = send

    def resume(self, lane):
        """It keeps no state."""

    def process(self, records):
        window, forms = [record for part in records.values() for record in part], []
        for record in window:
            (cfg, dat), recording = split_cff(record.value), stock.reader()
            recording.read(cfg.decode(), dat.decode() if b"ASCII" in cfg else dat)
            forms.append(stock.form(recording))
        sources, letters = [record.headers["source"].decode() for record in window], []
        for source, peak in zip(sources, stock.cluster(stock.encode(forms)), strict=True):
            value = json.dumps({"source": source, "event": sources[peak]}).encode()
            topics = (VERDICTS, EVENTS) if source == sources[peak] else (VERDICTS,)
            letters += (Letter(topic, source.encode(), value) for topic in topics)
        self._send(letters)


class StageSink(BaseSink):
    def __init__(self, stage):
        super().__init__()
        self._stage, self._records = stage, defaultdict(list)

    def add(self, value, key, timestamp, headers, topic, partition, offset):
        record = Record(partition, offset, timestamp * 1000, key, value, dict(headers or ()))
        self._records[partition].append(record)

    def flush(self):
        records, self._records = self._records, defaultdict(list)
        for lane in records:
            self._stage.resume(lane)
        if records:
            self._stage.process(records)


def main(worker):
    settings, (group, messages, seconds) = load_settings(), _WORKERS[worker]
    prefix = settings.kafka.prefix
    app = Application(
        settings.kafka.brokers,
        consumer_group=prefix + group,
        auto_offset_reset="earliest",
        auto_create_topics=False,
        commit_every=messages,
        commit_interval=seconds,
        producer_extra_config={"message.max.bytes": MAX_MESSAGE_BYTES},
    )
    producer = app.get_producer()

    def send(letters):
        for one in letters:
            producer.produce(prefix + one.topic, one.value, one.key, list(one.headers), one.partition)
        producer.flush()

    if worker == "encoder":
        stage = EncoderStage(settings, send, settings.kafka.partitions)
    else:
        stage = CleanerStage(settings, send) if worker == "cleaner" else StockStage(send)
    [topic] = STAGES[group].topics
    app.dataframe(app.topic(prefix + topic, value_deserializer="bytes")).sink(StageSink(stage))
    app.run()


if __name__ == "__main__":
    main(sys.argv[1])
