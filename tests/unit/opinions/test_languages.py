"""Names that only the rest of their binary shows to be mangled."""

import pytest
from tools import ask_cairn, run, symbol_addresses

ADA = {"_ada_hello": "hello", "shop__cart__add__2": "shop.cart.add", "shop__Oadd": 'shop."+"'}


@pytest.mark.parametrize("runtime", ["__gnat_initialize", "initialize"])
def test_adas_names_are_demangled_only_beside_gnats_runtime(tmp_path, runtime):
    lines = [f"void {name}() {{}}" for name in [*ADA, runtime, "main"]]
    run("gcc", "-o", tmp_path / "program", "-xc", "-", lines=lines)
    starts = symbol_addresses(tmp_path / "program")

    names = [
        chain[0].function for chain in ask_cairn(tmp_path / "program", [*map(starts.get, ADA)])
    ]
    assert names == list(ADA.values() if "gnat" in runtime else ADA)
