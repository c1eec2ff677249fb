"""Every rule that names a fault, by the name that `--method` takes."""

from collections.abc import Callable

from gridsieve.models.dga import duval, ratios
from gridsieve.models.dga.arrays import Answers, Floats

RULES: dict[str, Callable[[Floats], Answers]] = {
    "duval-triangle-1": duval.triangle_1,
    "duval-triangle-4": duval.triangle_4,
    "duval-triangle-5": duval.triangle_5,
    "duval-pentagon-1": duval.pentagon_1,
    "duval-pentagon-2": duval.pentagon_2,
    "iec-60599": ratios.iec_60599,
    "rogers": ratios.rogers,
    "doernenburg": ratios.doernenburg,
    "dlt-722": ratios.dlt_722,
}
