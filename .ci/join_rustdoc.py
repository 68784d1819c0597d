#!/usr/bin/env python3
"""Prints a crate's rustdoc JSON with the items of the workspace's other crates in it, as if they were its own.

cargo-semver-checks reads one crate, so it would report a re-exported item as missing, and never look inside it.

Usage: join_rustdoc.py FOLDER CRATE
"""

import itertools
import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

# The keys under which a number is an item's id.
ID_KEYS = {"id", "root", "items", "impls", "implementations", "fields", "variants", "tuple"}

Json = dict[str, Any]


def renumbered(value: Any, ids: dict[int, int], crate_ids: dict[int, int], key: str = "") -> Any:
    match value:
        case dict() if key == "links":
            return {}
        case dict():
            return {name: renumbered(inner, ids, crate_ids, name) for name, inner in value.items()}
        case list():
            return [renumbered(inner, ids, crate_ids, key) for inner in value]
        case int() if key in ID_KEYS:
            return ids[value]
        case int() if key == "crate_id":
            return crate_ids[value]
    return value


def join(crates: dict[str, Json], main: str) -> Json:
    joined: Json = {**crates[main], "index": {}, "paths": {}, "external_crates": {}}
    unused = itertools.count()
    # An item has another id in each crate that names it, but the same kind and path.
    ids_by_path: dict[tuple[str, ...], int] = defaultdict(unused.__next__)
    foreign: dict[str, int] = {}
    for name, crate in crates.items():
        crate_ids = {0: 0}
        for number, external in crate["external_crates"].items():
            crate_ids[int(number)] = 0
            if external["name"] not in crates:
                crate_ids[int(number)] = foreign.setdefault(external["name"], len(foreign) + 1)
                joined["external_crates"][foreign[external["name"]]] = external

        ids: dict[int, int] = defaultdict(unused.__next__)
        ids |= {int(old): ids_by_path[item["kind"], *item["path"]] for old, item in crate["paths"].items()}

        for table in ("index", "paths"):
            for old, entry in crate[table].items():
                if entry["crate_id"] == 0 or ids[int(old)] not in joined[table]:
                    joined[table][ids[int(old)]] = renumbered(entry, ids, crate_ids)
        if name == main:
            joined["root"] = ids[crate["root"]]
    return joined


def main(folder: str, crate: str) -> None:
    crates = {file.stem: json.loads(file.read_text()) for file in sorted(Path(folder).glob("*.json"))}
    print(json.dumps(join(crates, crate)))


if __name__ == "__main__":
    main(*sys.argv[1:])
