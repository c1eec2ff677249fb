"""Works out what each channel measures from its unit, its phase field and its name."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gridsieve.errors import InputError
from gridsieve.formats.comtrade.header import Channel
from gridsieve.roles import CHANNEL_ROLES


class Meaning(NamedTuple):
    """A channel's role, and what tells its circuit from the others in the file."""

    role: str
    stem: str  # the name without the role: "feeder 2" of "Feeder 2 Ia"
    scale: float  # from the channel's values to primary volts or amperes, in the role's direction
    tripled: bool  # named 3U0: the sum of the phases and not their mean


class _Clue(NamedTuple):
    quantity: str  # U or I
    phase: str  # as it is spelled: A, R, 1, AB, 0
    stem: str


_LOOK_ALIKES = str.maketrans("АВСЕОІРТ", "ABCEOIPT")
_WINDING_FIRST = re.compile("(?<=I)([вн])([авсabc])")  # Russian relays: high or low side, then the phase
_VOLTS = re.compile(r"([kкmм]?)(?:v|volts?|в|伏特?)(?:/c?m|/м| ?(?:ac|pri|sec)\w*)?|(千)伏")
_AMPERES = re.compile(r"([kкmм]?)(?:a|amps?|amp[eè]res?|а|安培?)(?: ?(?:ac|pri|sec)\w*)?|(千)安")
_PREFIXES = {"k": 1e3, "к": 1e3, "千": 1e3, "m": 1e-3, "м": 1e-3}
_OTHER_UNIT = re.compile(r"[kmкм]?(?:hz|гц|w|вт|va|ва|vars?|вар|ohms?|ом|ω|s|с|wh)|°[cf]?|deg\w*|rad|град|度")
_NOT_A_WAVEFORM = re.compile(
    r"(?<![a-z])(?:[iuv]? ?(?:mag|magnitude|rms|ang|angle|diff?|differential|bias|rest|restraint|freq|"
    r"frequency|thd|harm|harmonic|phasor|dc|battery)|idl[123]?)(?![a-z])"
    r"|直流|差流|差动|制动|幅值|相角|角度|有效值|频率|高频|谐波|正序|负序|диф|торм|угол|частот|батаре|действ"
)
_VOLTAGE_WORD = re.compile(r"volt|tens[iã]|spann|field|напряж|电压|電壓|電圧|电场|電場")
_CURRENT_WORD = re.compile(r"curr|corr[ie]|courant|strom|\bток|电流|電流")
_ZERO_WORD = re.compile(r"零序|零相|residual|neutral|zero|нулев")

# Patterns for a name in capitals. A symbol is U, V, E (a field) or I, as a word of its own.
_SYMBOL = r"(?<![^\W\d_\u2e80-\u9fff])(?P<symbol>[UVEI])[ _.(-]?"
_END = r"(?![A-ZА-Я])"
_UNMISTAKABLE = [
    re.compile(rf"3?{_SYMBOL}(?P<phase>[0O]){_END}(?!\d)"),
    re.compile(rf"{_SYMBOL}(?P<phase>A-?[BC]|B-?[CA]|C-?[AB]|L[123]-?L?[123]){_END}"),
]
_LETTERED = [
    re.compile(rf"{_SYMBOL}(?P<phase>L[123]|L?[ABC])(?:-?[NGE])?{_END}"),
    re.compile(r"(?P<phase>[ABCRSTUVW])相"),
    re.compile(rf"(?:PHASE|FASE|PH|ФA[ЗS]A|Ф)[ _.-]?(?P<phase>[ABCRSTYUVW123]){_END}"),
    re.compile(rf"{_SYMBOL}(?P<phase>RS|ST|TR|RY|YB|BR|UV|VW|WU|[RSTYUVW])(?:-?[NGE])?{_END}"),
    re.compile(rf"{_SYMBOL}(?P<phase>[NGE]|RES|RSD){_END}"),
    re.compile(rf"(?P<symbol>[UVI])(?P<phase>[ABC]){_END}"),  # 010AUA, BusVa
    re.compile(rf"{_SYMBOL}(?P<phase>[ABC])[WXYZST]{_END}"),  # with the terminal: IAW, VAY
    re.compile(rf"(?<![A-ZА-Я\d])(?P<phase>L[123]|[ABC]){_END}"),
]
_NUMBERED = [
    re.compile(rf"{_SYMBOL}(?P<phase>12|23|31|21|32|13|[123])(?:-?[NGE])?{_END}(?!\d)"),
    re.compile(r"(?:VOLTAGE|CURRENT)[ _]?(?P<phase>[123])(?!\d)"),
]
_PHASE_FIELD = re.compile(
    r"(?:PHASE ?|[UVI](?=[ABCLN]))?(L[123](?:-?L?[123])?|[ABCRSTYUVW]{1,2}|[NG])(?:-?[NGE]|相)?"
)
_ZEROS = ("0", "O", "N", "G", "E", "RES", "RSD")
# Each alphabet names phases A, B and C. It is taken up when the letters after it all occur.
_ALPHABETS = (("RYB", "RY"), ("RWB", "RWB"), ("ABC", ""), ("RST", "RT"), ("UVW", "UW"))


def meanings(channels: Sequence[Channel], overrides: Mapping[str, str]) -> list[Meaning | None]:
    """What each channel measures, or None if it is no voltage or current waveform of a known phase."""
    forced = {name.strip().casefold(): _checked_role(name, role) for name, role in overrides.items()}
    # Some writers put the same letter in every phase field.
    trust_phase = len({channel.phase for channel in channels}) > 1
    clues = [
        _clue(channel, trust_phase) if _is_waveform(channel, following) else None
        for channel, following in zip(channels, [*channels[1:], None], strict=False)
    ]
    letters = {
        quantity: _alphabet({clue.phase for clue in clues if clue and clue.quantity == quantity})
        for quantity in "UI"
    }
    found: list[Meaning | None] = []
    for channel, clue in zip(channels, clues, strict=True):
        role, sign = _role(clue, letters[clue.quantity]) if clue else (None, 1)
        stem = clue.stem if clue else ""
        if channel.name.casefold() in forced:
            role, sign, stem = forced[channel.name.casefold()], 1, ""
        scale = sign * channel.to_primary * _unit(channel.unit)[1]
        tripled = re.search(r"3 ?[UV][_ ]?[0O]|RES", _capitals(channel.name)) is not None
        found.append(Meaning(role, stem, scale, tripled) if role else None)
    return found


def _checked_role(name: str, role: str) -> str | None:
    spelled = role.strip().capitalize()
    if spelled not in (*CHANNEL_ROLES, "None"):
        raise InputError(
            f"channel {name!r} is set to the unknown role {role!r}; use {', '.join(CHANNEL_ROLES)} or none"
        )
    return None if spelled == "None" else spelled


def _capitals(text: str) -> str:
    text = _WINDING_FIRST.sub(r"\2 \1", unicodedata.normalize("NFKC", text[:128]))
    return text.upper().translate(_LOOK_ALIKES)


def _unit(unit: str) -> tuple[str | None, float]:
    """The quantity that a unit belongs to, and its size in volts or amperes."""
    for quantity, pattern in (("U", _VOLTS), ("I", _AMPERES)):
        if match := pattern.fullmatch(unicodedata.normalize("NFKC", unit).lower().strip("[]() ")):
            return quantity, _PREFIXES.get(match[1] or match[2], 1.0)
    return None, 1.0


def _is_waveform(channel: Channel, following: Channel | None) -> bool:
    name = channel.name.lower()
    if _OTHER_UNIT.fullmatch(channel.unit.lower()) or _NOT_A_WAVEFORM.search(name):
        return False
    # "Ia" followed by "Ia Angle" is a phasor's magnitude.
    return following is None or not following.name.lower().removeprefix(name).strip(" _").startswith("ang")


def _clue(channel: Channel, trust_phase: bool) -> _Clue | None:
    name, field = _capitals(channel.name), _capitals(channel.phase)
    quantity = _unit(channel.unit)[0]
    certain = _search(_UNMISTAKABLE, name, quantity)
    lettered = _search(_LETTERED, name, quantity)
    match = certain or lettered or _search(_NUMBERED, name, quantity)
    stated = _PHASE_FIELD.fullmatch(field) if trust_phase else None

    if certain:
        phase = certain["phase"]
    elif stated:
        phase = stated[1]
    elif not lettered and _ZERO_WORD.search(channel.name.lower()):
        phase = "0"
    elif match:
        phase = match["phase"]
    elif trust_phase and re.fullmatch("[UVI]?[0123]", field):
        phase = field[-1]
    else:
        return None
    quantity = quantity or _named_quantity(channel.name, match)
    if quantity is None:
        return None
    if "L" in phase:  # L1 is always phase A, whereas a bare 1 may be anything
        phase = phase.translate(str.maketrans("123", "ABC", "L"))
    stem = name[: match.start()] + name[match.end() :] if match else name
    return _Clue(quantity, "0" if phase in _ZEROS else phase.replace("-", ""), stem.strip(" _-.:()"))


def _search(patterns: Sequence[re.Pattern[str]], name: str, quantity: str | None) -> re.Match[str] | None:
    """The first pattern's last match whose symbol, if it has one, does not contradict the unit."""
    for pattern in patterns:
        for match in reversed(list(pattern.finditer(name))):
            symbol = match.groupdict().get("symbol")
            if not symbol or not quantity or (symbol == "I") == (quantity == "I"):
                return match
    return None


def _named_quantity(name: str, match: re.Match[str] | None) -> str | None:
    if _VOLTAGE_WORD.search(name.lower()):
        return "U"
    if _CURRENT_WORD.search(name.lower()):
        return "I"
    if match is None or "symbol" not in match.groupdict():
        match = re.search(_SYMBOL + _END, _capitals(name))
    return None if match is None else "I" if match["symbol"] == "I" else "U"


def _alphabet(phases: set[str]) -> dict[str, str]:
    """Maps the letters or digits that one quantity's channels use to a, b and c."""
    used = set("".join(phases))
    letters: dict[str, str] = {}
    for alphabet, needed in reversed(_ALPHABETS):
        if used >= set(needed):
            letters.update(zip(alphabet, "abc", strict=True))
    # Beside lettered phases, or without a 3, I1 and I2 are sequence components or other circuits.
    if used >= {"1", "3"} and len(used & letters.keys()) < 2:
        letters.update(zip("123", "abc", strict=True))
    return letters


def _role(clue: _Clue, letters: Mapping[str, str]) -> tuple[str | None, int]:
    """The role, and -1 if the channel measures it backwards, as Uac does Uca."""
    if clue.phase == "0":
        return clue.quantity + "0", 1
    phase = "".join(letters.get(letter, "?") for letter in clue.phase)
    if clue.quantity + phase in CHANNEL_ROLES:
        return clue.quantity + phase, 1
    if clue.quantity + phase[::-1] in CHANNEL_ROLES:
        # U21, U32 and U13 are the French spellings of Uab, Ubc and Uca.
        return clue.quantity + phase[::-1], 1 if clue.phase.isdecimal() else -1
    return None, 1
