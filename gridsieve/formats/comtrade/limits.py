"""The largest recording that is read. Anything beyond these is refused before memory is spent on it."""

from gridsieve.errors import InputError

MAX_HEADER_BYTES = 2**20
MAX_LINE_CHARACTERS = 1_000  # of a header; this also bounds what its caches hold
MAX_ROW_BYTES = 2**20  # of ASCII data
MAX_FILE_BYTES = 128 * 2**20
MAX_ANALOG_CHANNELS = 1_000
MAX_STATUS_CHANNELS = 10_000
MAX_RATES = 999
MAX_SAMPLES = 5_000_000
MAX_VALUES = 50_000_000  # samples times analog channels
MAX_WAVEFORM_VALUES = 100_000_000  # once evenly sampled, with six rows for each circuit


def check_file_size(size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise InputError(f"it is too large: {size_bytes:,} bytes, where the limit is {MAX_FILE_BYTES:,}")


def check_waveform_size(values: int) -> None:
    if values > MAX_WAVEFORM_VALUES:
        raise InputError(f"its waveforms would hold {values:,} values; the limit is {MAX_WAVEFORM_VALUES:,}")
