"""What labs call the columns, units and classes of a gas table."""

import re
import unicodedata
from functools import lru_cache
from itertools import zip_longest

from gridsieve.config.tables import plain
from gridsieve.config.titles import statements
from gridsieve.gases import CLASSES, T1_OR_T2

_GAS_NAMES = {
    "H2": ("hydrogen", "氢气", "氢", "氫氣"),
    "CH4": ("methane", "甲烷"),
    "C2H6": ("ethane", "乙烷"),
    "C2H4": ("ethylene", "ethene", "乙烯"),
    "C2H2": ("acetylene", "ethyne", "乙炔"),
    "CO": ("carbonmonoxide", "一氧化碳"),
    "CO2": ("carbondioxide", "二氧化碳"),
    "O2": ("oxygen", "氧气", "氧", "氧氣"),
    "N2": ("nitrogen", "氮气", "氮", "氮氣"),
}
_GAS_OF = {
    spelling: gas
    for gas, names in _GAS_NAMES.items()
    for name in names
    for spelling in (plain(gas), name, plain(gas) + name, name + plain(gas))
}
_FILLER = re.compile(
    r"concentration|conc|content|dissolved|inoil|value|result|gas|含量|浓度|濃度|体积分数|^φ|in$"
)

NOT_MEASURED = {
    *("", "-", "--", "---", "–", "—", "——", "/"),
    *("n/a", "na", "n.a.", "#n/a", "nan", "null", "未测"),
}
NOT_DETECTED = {
    *("nd", "notdetected", "nondetect", "bdl", "lod", "loq", "dl", "mdl", "nil", "trace", "tr"),
    *("未检出", "未检测到", "痕量", "微量"),
}

_UNITS = (  # Longest spellings first, as `ml/l` ends like `l/l`.
    (re.compile(r"ppmv?(?: ?\(?v/v\)?)?|[μu]l ?[/_·]? ?l(?:-1)?|ml ?/ ?m3|[μu]mol/mol|[x×]? ?10\^?-6"), 1.0),
    (re.compile(r"ppbv?|nl ?/ ?l"), 1e-3),
    (re.compile(r"ml ?/ ?l"), 1e3),
    (re.compile(r"(?:vol\.? ?)?%(?: ?(?:vol|v/v))?|percent|pct|ml ?/ ?100 ?ml"), 1e4),
)

# Where a table has several of one kind, the earliest in its list is used.
_OTHER_COLUMNS = {
    "asset": (
        "asset", "asset id", "asset name", "asset no", "asset number", "transformer", "transformer id",
        "transformer name", "transformer no", "transformer number", "变压器", "变压器名称", "变压器编号",
        "设备名称", "设备编号", "设备", "主变", "主变名称", "主变编号", "运行编号", "equipment",
        "equipment id", "equipment name", "equipment no", "equipment number", "equipnum", "unit id",
        "unit name", "unit no", "trafo", "tx", "device", "serial number", "serial no", "serial",
        "出厂编号", "transformer tag", "apparatus", "bank",
    ),
    "site": ("substation", "substation name", "station", "site", "变电站", "变电站名称", "站名"),
    "date": (
        "sample date", "sampling date", "date sampled", "date of sampling", "date of sample", "sampled",
        "sampled on", "sampled at", "collection date", "取样日期", "采样日期", "date", "datetime",
        "timestamp", "日期", "test date", "analysis date", "date tested", "试验日期", "分析日期", "检测日期",
        "测试日期",
    ),
    "time": (
        "sample time", "sampling time", "取样时间", "采样时间", "time", "时间", "试验时间", "分析时间",
        "检测时间", "监测时间", "采集时间",
    ),
    "age": ("age", "age years", "years in service", "运行年限"),
    "unit": ("unit", "units", "单位"),
    "label": (
        "label", "class", "fault type", "故障类型", "标签", "fault", "fault class", "diagnosis", "故障",
        "诊断结果",
    ),
}  # fmt: skip
_COLUMN_OF = {
    plain(title): (name, rank) for name, titles in _OTHER_COLUMNS.items() for rank, title in enumerate(titles)
}
_ASIDE = re.compile(r"[(\[].*")

_CLASS_NAMES = {
    "Normal": ("no fault", "healthy", "ok", "nf", "正常", "无故障"),
    "PD": ("partial discharge", "局部放电", "局放"),
    "D1": ("low energy discharge", "spark discharge", "sparking", "低能放电", "火花放电"),
    "D2": ("high energy discharge", "arc discharge", "arcing", "高能放电", "电弧放电"),
    "T1": ("low temperature overheating", "低温过热"),
    "T2": ("medium temperature overheating", "middle temperature overheating", "中温过热"),
    "T3": ("high temperature overheating", "高温过热"),
    T1_OR_T2: ("T1/T2", "low/middle temperature overheating", "中低温过热"),
    "D1+T": ("low energy discharge with overheating", "低能放电兼过热"),
    "D2+T": ("arcing with overheating", "高能放电兼过热", "电弧放电兼过热"),
}
_CLASS_OF = {plain(name): label for label in (*CLASSES, T1_OR_T2) for name in (label, *_CLASS_NAMES[label])}
_LOOKALIKES = str.maketrans("屮溫髙熱電", "中温高热电")


def name_columns(titles: list[str], above: list[str]) -> list[str | None]:
    """Our name for each title. A header may take two rows, with some titles only in the upper."""
    names: list[str | None] = [None] * len(titles)
    chosen: dict[str, tuple[int, int]] = {}
    for place, (title, upper) in enumerate(zip_longest(titles, above[: len(titles)], fillvalue="")):
        if found := column_named(title) if title.strip() else _other_column(upper):
            name, rank = found
            best, earlier = chosen.setdefault(name, (rank, place))
            if rank < best:
                chosen[name], names = (rank, place), [None if one == name else one for one in names]
            if rank <= best and (name in _GAS_NAMES or rank < best or place == earlier):
                names[place] = name
    return names


def stated_in(rows: list[list[str]]) -> dict[str, str]:
    """The `asset`, `site` and `unit` in title rows, such as `Transformer: T1` or `Unit:,ppb`."""
    found = []
    for key, value, marked in statements(rows):
        name, rank = (marked and _other_column(key)) or ("", 0)
        if is_unit(value) if name == "unit" else name in ("asset", "site"):
            found.append((rank, name, value))
    return {name: value for _, name, value in sorted(found, reverse=True)}


def unit_in(text: str) -> float | None:
    """The ppm in one of the unit that `text` mentions."""
    folded = fold(text)
    return next((ppm for pattern, ppm in _UNITS if pattern.search(folded)), None)


def without_unit(text: str) -> str:
    folded = fold(text)
    for pattern, _ in _UNITS:
        folded = pattern.sub("", folded)
    return folded.strip()


@lru_cache(maxsize=256)
def is_unit(text: str) -> bool:
    return unit_in(text) is not None and not without_unit(text).strip("()[] ")


def class_named(text: str) -> str | None:
    return _CLASS_OF.get(plain(text).translate(_LOOKALIKES))


def fold(text: str) -> str:
    """In lower case, with plain digits and signs for the subscript, superscript and full-width ones."""
    return unicodedata.normalize("NFKC", text).casefold().replace("−", "-")


def column_named(title: str) -> tuple[str, int] | None:
    """Our name and its rank. A gas in percent gives way to the same in ppm, beside which it is a share."""
    if len(title) > 100:
        return None
    if gas := _GAS_OF.get(_FILLER.sub("", plain(without_unit(title)))):
        return gas, int(unit_in(title) == 1e4)
    return _other_column(title)


def _other_column(title: str) -> tuple[str, int] | None:
    return _COLUMN_OF.get(plain(title)) or _COLUMN_OF.get(plain(_ASIDE.sub("", fold(title))))
