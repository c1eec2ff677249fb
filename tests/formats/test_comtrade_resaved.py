"""COMTRADE files that went through a spreadsheet or an editor."""

import re

import pytest
from numpy.testing import assert_array_equal

from gridsieve.errors import InputError
from gridsieve.formats.comtrade import read_cff, read_pair, to_cff

RESAVINGS = {
    "semicolons": lambda text: text.replace(b",", b";"),
    "tabs": lambda text: text.replace(b",", b"\t"),
    "decimal commas": lambda text: text.replace(b",", b";").replace(b".", b","),
    "quotes": lambda text: re.sub(rb"[^,\r\n]+", rb'"\g<0>"', text),
    "title": lambda text: b"Fault report,,,,\r\n,,,,\r\n" + text,
    "column names": lambda text: b"n,time,Ua,Ub,Uc\r\n" + text,
    "separator line": lambda text: b"sep=;\r\n" + text.replace(b",", b";"),
    "UTF-16": lambda text: text.decode().encode("utf-16"),
    "padding with tabs": lambda text: text.replace(b",", b"\t,\t"),
}


@pytest.mark.parametrize("resave", RESAVINGS.values(), ids=RESAVINGS)
def test_a_resaved_header_reads_as_the_clean_one(pair, resave):
    cfg, dat = pair()
    assert read_pair(resave(cfg), dat) == read_pair(cfg, dat)


@pytest.mark.parametrize("resave", RESAVINGS.values(), ids=RESAVINGS)
def test_resaved_data_reads_as_the_clean_data(pair, expected, resave):
    cfg, dat = pair()
    assert_array_equal(read_pair(cfg, resave(dat.replace(b"\r\n", b".0\r\n"))).values, expected)


def test_a_cff_saved_as_utf16_reads_as_the_clean_one(pair):
    cff = to_cff(*pair(first_line="北郊,Device,1999"))
    assert read_cff(cff.decode().encode("utf-16")) == read_cff(cff)


def test_a_comma_that_may_mark_thousands_is_not_guessed(pair):
    cfg, dat = pair()
    with pytest.raises(InputError, match=r"'-8,660' may mark decimals or thousands"):
        read_pair(cfg, dat.replace(b",", b"\t").replace(b"8660", b"8,660"))


def test_long_notes_after_a_header_are_ignored_but_a_long_channel_is_refused(pair):
    cfg, dat = pair()
    assert read_pair(cfg + b"x" * 5000, dat) == read_pair(cfg, dat)
    with pytest.raises(InputError, match="the limit is 1,000"):
        read_pair(cfg.replace(b"Ua", b"U" * 5000), dat)
