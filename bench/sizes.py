"""How much work each part does."""

from dataclasses import dataclass

CHILDREN_PER_PARENT = 10
REQUESTS_PER_S = 10
HISTORIES_KB = (400, 4_000)
ROUND_TRIP_MS = 30
STEPS = {
    "fleet_children": CHILDREN_PER_PARENT,
    "fast_fleet_children": CHILDREN_PER_PARENT,
    "rounds": 40,
    "messages": 10_000,
    "endurance_runs": 100,
}


@dataclass(frozen=True)
class Sizes:
    samples: int = 50
    live_children: int = 200
    deltas_per_child: int = 100
    long_children: int = 100
    runs: int = 2_000
    commands: int = 500
    workspace_files: int = 50_000
    fleet_children: int = 10_000
    fleet_deltas_per_s: int = 2  # For each child.
    fast_fleet_children: int = 1_000
    fast_fleet_deltas_per_s: int = 50
    limited_children: int = 200
    rounds: int = 2_000
    messages: int = 1_000_000
    endurance_runs: int = 100_000

    def __post_init__(self) -> None:
        for name, step in STEPS.items():
            if getattr(self, name) % step:
                raise ValueError(f"{name} must be a multiple of {step}")


QUICK = Sizes(
    samples=5,
    live_children=20,
    deltas_per_child=20,
    long_children=5,
    runs=80,
    commands=20,
    workspace_files=500,
    fleet_children=200,
    fast_fleet_children=20,
    limited_children=30,
    rounds=200,
    messages=20_000,
    endurance_runs=400,
)
