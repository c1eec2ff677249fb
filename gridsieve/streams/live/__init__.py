"""The live runner: the same stages, fed from Kafka, with their state in Redis."""
