"""Run this file to write the schemas afresh."""

import json
from pathlib import Path

import msgspec
import pytest

from gridsieve.workers.diagnoses import AnnotatedEvent, Diagnosis, Sample
from gridsieve.workers.messages import Event, Verdict

FOLDER = Path(__file__).parents[2] / "docs" / "schemas"
MESSAGES = {
    "event": Event,
    "verdict": Verdict,
    "diagnosis": Diagnosis,
    "annotated-event": AnnotatedEvent,
    "gas-sample": Sample,
}


def schema(message):
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(message)}


@pytest.mark.parametrize("name", MESSAGES)
def test_the_published_schema_is_that_of_the_message(name):
    assert json.loads((FOLDER / f"{name}.json").read_text()) == json.loads(json.dumps(schema(MESSAGES[name])))


if __name__ == "__main__":
    for name, message in MESSAGES.items():
        (FOLDER / f"{name}.json").write_text(json.dumps(schema(message), indent=2) + "\n")
