"""How soon the terminal's prompt appears."""

import subprocess
import time
from pathlib import Path

import codex
import terminal
from measure import Figures, median_ms

STARTS = 11
PROMPT = "›"
MODEL = "puppet"


def start(binary: Path, project: Path, variables: dict[str, str]) -> tuple[float, float]:
    """The seconds until the prompt shows, and until the model's name does. Midcourse gets that from its server."""
    began = time.perf_counter()
    with terminal.running([binary], project, variables, (100, 30)) as screen:
        screen.expect(PROMPT)
        prompt = time.perf_counter() - began
        screen.expect(MODEL)
        return prompt, time.perf_counter() - began


def measure(runtime: str, binary: Path, home: Path, model_url: str) -> Figures:
    project = home / "project"
    project.mkdir()
    if runtime == "codex":
        trust = f'projects."{project}".trust_level = "trusted"\n'
        (home / "config.toml").write_text(codex.CONFIG.format(url=model_url) + trust)
        variables = {"HOME": str(home), "CODEX_HOME": str(home), "PUPPET_KEY": "none"}
        return medians("", [start(binary, project, variables) for _ in range(STARTS)])

    settings = {"LISTEN": "127.0.0.1:0", "MODEL": MODEL, "MODEL_URL": model_url}
    variables = {"HOME": str(home), **{f"MIDCOURSE_{name}": value for name, value in settings.items()}}
    cold, warm = [], []
    for _ in range(STARTS):
        try:
            cold.append(start(binary, project, variables))
            warm.append(start(binary, project, variables))
        finally:
            subprocess.run([binary, "stop"], env=variables, check=True, stdout=subprocess.DEVNULL)
    return medians("", cold) | medians("warm_", warm)


def medians(prefix: str, starts: list[tuple[float, float]]) -> Figures:
    prompts, models = zip(*starts, strict=True)
    return {f"{prefix}prompt_ms": median_ms(list(prompts)), f"{prefix}ready_ms": median_ms(list(models))}
