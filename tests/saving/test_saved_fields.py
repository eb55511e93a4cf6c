"""The format is its own lists of fields, and no field of a live class is forgotten by them."""

import dataclasses

import oracle
import pytest

import ssvs_pymc as ssvs
from ssvs_pymc.priors.space import ModelSpace
from ssvs_pymc.saving.fields import RECORDS

LEFT_OUT = {
    "Exact": {"posterior", "cores"},
    "Design": {"fitted"},
    "Expression": {"objects", "trusted"},
    "Rows": {"index", "extra"},
}


LIVE = {name: kind for name, (kind, _) in RECORDS.items() if dataclasses.is_dataclass(kind)}


@pytest.mark.parametrize("name", LIVE)
def test_every_live_field_is_saved_or_left_out_on_purpose(name):
    live = {field.name for field in dataclasses.fields(LIVE[name])}
    if name == "Outcome":  # its likelihood stands for these two
        live = live - {"likelihood"} | {"kind", "labels"}
    assert live == {*RECORDS[name][1], *LEFT_OUT.get(name, ())}


@pytest.mark.parametrize("prior", [None, ssvs.HyperG()], ids=repr)
def test_a_new_field_of_a_live_class_changes_no_byte(prior, tmp_path, monkeypatch):
    data = oracle.simulate(0, 30).assign(f=list("abc") * 10)
    fit = oracle.exact(ssvs.Regression("y ~ center(x0) * f + x1", data, prior=prior))
    fit.save(tmp_path / "before.nc")
    added = dataclasses.make_dataclass("Added", ["added"]).__dataclass_fields__
    for record in [*LIVE.values(), ModelSpace]:
        monkeypatch.setattr(record, "__dataclass_fields__", record.__dataclass_fields__ | added)
        monkeypatch.setattr(record, "added", 1.0, raising=False)
    fit.save(tmp_path / "after.nc")
    assert (tmp_path / "after.nc").read_bytes() == (tmp_path / "before.nc").read_bytes()
