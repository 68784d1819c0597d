#!/usr/bin/env python3
"""Fails on a circle among a crate's top-level modules, and on a dependency that a crate must not have.

Code under `#[cfg(test)]` and development dependencies do not count.
"""

import graphlib
import itertools
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# The crates that know no actix, each with those of the workspace that it may use.
INNER_CRATES = {
    "llm": {"protocol", "entity"},
    "workspace": {"protocol", "entity"},
    "store": {"protocol", "entity", "migration"},
    "protocol": {"entity"},
    "entity": set(),
    "migration": {"entity"},
}

# Comments and literals match too, so that nothing inside them is taken for code.
TOKEN = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | [bc]?r(?P<fence>\#*)".*?"(?P=fence) | "(?:\\.|[^"\\])*" | '(?:\\.[^']*|[^'\\])'
    | (?P<code>\w+ | :: | \S)""",
    re.DOTALL | re.VERBOSE,
)
FOR_TESTS = re.compile(r"# \[ cfg \( (all \( )?test ")
DEFINING = {"struct", "enum", "trait", "type", "fn", "const", "static", "mod"}
DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
ROOT = "the crate's root"

Names = tuple[str, ...]


@dataclass
class Module:
    path: Names
    file: Path
    # Each path that starts at the crate's root, with the name that a `use` gives it.
    uses: list[tuple[Names, str]] = field(default_factory=list)
    defined: set[str] = field(default_factory=set)
    mentioned: set[str] = field(default_factory=set)


def tokens_of(file: Path) -> list[str]:
    return [match["code"] for match in TOKEN.finditer(file.read_text()) if match["code"]]


def end_of_item(tokens: list[str], start: int) -> int:
    """The place after an item, a statement or a field."""
    depth, is_item = 0, False
    for place in range(start, len(tokens)):
        token = tokens[place]
        depth += DEPTH.get(token, 0)
        is_item |= depth == 0 and token in DEFINING | {"impl", "let"}
        if depth < 0:
            return place
        if depth == 0 and (token in (";", "}") or (token == "," and not is_item)):
            return place + 1
    return len(tokens)


def read_paths(tokens: list[str], place: int, prefix: Names = ()) -> tuple[list[tuple[Names, str]], int]:
    """The paths of `a::{b, c::d as e}` with their names, and the place after it."""
    if tokens[place] == "{":
        paths, place = [], place + 1
        while tokens[place] != "}":
            inner, place = read_paths(tokens, place, prefix)
            paths += inner
            place += tokens[place] == ","
        return paths, place + 1
    path = prefix if tokens[place] == "self" and prefix else (*prefix, tokens[place])
    if tokens[place + 1] == "::":
        return read_paths(tokens, place + 2, path)
    if tokens[place + 1] == "as":
        return [(path, tokens[place + 2])], place + 3
    return [(path, path[-1])], place + 1


def from_root(path: Names, module: Names) -> Names:
    match path:
        case ("crate", *rest):
            return tuple(rest)
        case ("super", *rest):
            return from_root(tuple(rest), module[:-1])
        case ("self", *rest):
            return from_root(tuple(rest), module)
    return module + path


def read_modules(module: Module, tokens: list[str], folder: Path) -> Iterator[Module]:
    """The module, then all that it declares. `folder` holds their files."""
    yield module
    place = depth = 0
    while place < len(tokens):
        token = tokens[place]
        if token == "#" and FOR_TESTS.match(" ".join(tokens[place : place + 8])):
            place = end_of_item(tokens, place)
        elif token == "mod":
            name, end = tokens[place + 1], end_of_item(tokens, place)
            file, body = module.file, tokens[place + 3 : end - 1]
            if tokens[place + 2] == ";":
                file = folder / f"{name}.rs" if (folder / f"{name}.rs").exists() else folder / name / "mod.rs"
                body = tokens_of(file)
            module.defined.add(name)
            yield from read_modules(Module((*module.path, name), file), body, folder / name)
            place = end
        elif token == "use" or (token in ("crate", "super") and tokens[place + 1] == "::"):
            paths, place = read_paths(tokens, place + (token == "use"))
            module.uses += [(from_root(path, module.path), name if token == "use" else "") for path, name in paths]
        else:
            if depth == 0 and token in DEFINING:
                module.defined.add(tokens[place + 1])
            if tokens[place - 1] not in ("::", "."):
                module.mentioned.add(token)
            depth += DEPTH.get(token, 0)
            place += 1


def names_in(modules: dict[Names, Module], path: Names, seen: frozenset[Names] = frozenset()) -> set[str]:
    """What `use path::*` brings in."""
    if path not in modules or path in seen:
        return set()
    uses = modules[path].uses
    globbed = [names_in(modules, used[:-1], seen | {path}) for used, name in uses if name == "*"]
    return modules[path].defined.union((name for _, name in uses if name not in ("", "*")), *globbed)


def circle(root_file: Path) -> list[str]:
    """The steps of one circle among the crate's top-level modules, if it has any."""
    modules = {each.path: each for each in read_modules(Module((), root_file), tokens_of(root_file), root_file.parent)}
    owners = dict.fromkeys(modules[()].defined, ROOT)
    for path, name in modules[()].uses:
        if name and path[:1] in modules:
            owners |= dict.fromkeys(names_in(modules, path[:-1]) if name == "*" else [name], path[0])
    owners |= {path[0]: path[0] for path in modules if path}

    graph: dict[str, dict[str, str]] = {}
    for module in modules.values():
        user = module.path[0] if module.path else ROOT
        names = {path[0] for path, name in module.uses if module.path or not name}
        if "*" in names or not module.path:
            names |= module.mentioned - (module.defined if module.path else set())
        for name in sorted(names & owners.keys()):
            if owners[name] != user:
                graph.setdefault(user, {}).setdefault(owners[name], f"{module.file} names `{name}`")
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        steps = itertools.pairwise(reversed(error.args[1]))
        return [f"{user} uses {used}: {graph[user][used]}" for user, used in steps]
    return []


def forbidden_dependencies(package: dict[str, Any]) -> list[str]:
    if package["name"] not in INNER_CRATES:
        return []
    used = [each for each in package["dependencies"] if each["kind"] != "dev"]
    own = {each["name"] for each in used if "path" in each} - INNER_CRATES[package["name"]]
    return sorted(own | {each["name"] for each in used if "actix" in each["name"]})


def main() -> None:
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    faults = []
    for package in json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))["packages"]:
        faults += [f"{package['name']} must not depend on {name}." for name in forbidden_dependencies(package)]
        for target in package["targets"]:
            if target["kind"][0] in ("lib", "bin") and (steps := circle(Path(target["src_path"]))):
                faults.append("\n  ".join([f"The modules of {package['name']} form a circle:", *steps]))
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
