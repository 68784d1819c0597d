"""How much work each part does."""

from dataclasses import dataclass

CHILDREN_PER_PARENT = 10
REQUESTS_PER_S = 10
STEPS = {"fleet_children": CHILDREN_PER_PARENT, "rounds": 40, "messages": 10_000, "endurance_runs": 100}


@dataclass(frozen=True)
class Sizes:
    samples: int = 50
    live_children: int = 200
    deltas_per_child: int = 100
    runs: int = 2_000
    commands: int = 500
    workspace_files: int = 50_000
    fleet_children: int = 10_000
    fleet_deltas_per_s: int = 2  # For each child.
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
    runs=80,
    commands=20,
    workspace_files=500,
    fleet_children=200,
    limited_children=30,
    rounds=200,
    messages=20_000,
    endurance_runs=400,
)
