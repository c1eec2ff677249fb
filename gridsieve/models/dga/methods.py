"""The names that `--method` takes."""

import re

from gridsieve.errors import InputError
from gridsieve.models.dga.rules import RULES

DEFAULT = "default"
LEARNERS = ("hec", "mmp-svm", "smote-bagging")
METHODS = (DEFAULT, *RULES, *LEARNERS)
_SHORT = {
    "duval-triangle-1": ("duval", "duval1", "triangle", "triangle1", "duvaltriangle"),
    "duval-triangle-4": ("duval4", "triangle4"),
    "duval-triangle-5": ("duval5", "triangle5"),
    "duval-pentagon-1": ("pentagon", "pentagon1", "duvalpentagon"),
    "duval-pentagon-2": ("pentagon2",),
    "iec-60599": ("iec",),
    "dlt-722": ("dlt", "threeratio"),
    "mmp-svm": ("svm",),
    "smote-bagging": ("smote",),
}


def method_named(name: str) -> str:
    """Letter case and punctuation do not matter, and the usual short names are taken too."""
    for method in METHODS:
        if re.sub(r"[\W_]", "", name.casefold()) in (method.replace("-", ""), *_SHORT.get(method, ())):
            return method
    raise InputError(f"there is no method {name!r}; choose from {', '.join(METHODS)}")
