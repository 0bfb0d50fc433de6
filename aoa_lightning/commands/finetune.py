"""``aoa finetune RUN|CKPT [options]``."""

from pathlib import Path

from aoa_lightning.commands.run import run_and_print
from aoa_lightning.errors import InputError

USAGE = """usage: aoa finetune RUN|CKPT [--data=CLASS --data.root=DIR] [--out=DIR] ...

Adapts a trained model to other data, and reports its error before and after on both domains.
The source is not changed. `aoa finetune RUN --help` lists the options for that run's study."""


def main(argv: list[str]) -> None:
    if argv and not argv[0].startswith("-"):
        from aoa_lightning.runs.source import Source

        source = Source(Path(argv[0]))
        study, data = source.config.get("study", "module"), source.config.get("data")
        run_and_print({"study": study, "source": str(source.path), "data": data}, argv[1:])
    elif set(argv) & {"-h", "--help"}:
        print(USAGE)
    else:
        raise InputError("name the run folder or checkpoint to start from first")
