"""What each part of the shipped denoiser is worth: `python -m tools.trials.ablation`.

It takes one part away at a time, without training again, and scores the validation scenes.
"""

from contextlib import ExitStack
from unittest.mock import patch

from twlive.denoise.model import Model
from twlive.denoise.store import load_model
from twlive.training.examples import Example, with_target
from twlive.training.report import markdown_table
from twlive.training.scoring import INPUT, Trial
from twlive.training.suite import KINDS, Case, suite_examples

SITES = range(30)
CASES = [Case(wall, kind) for wall in ("none", "rough", "hollow-block") for kind in KINDS]


def main() -> None:
    model = load_model("shipped")
    suite = [with_target(suite_examples(c, "validation", SITES), model.imaging) for c in CASES]
    table = [["", *map(str, CASES)]]

    def score(name: str, model: Model, cases: list[list[Example]], **swaps: object) -> None:
        """`swaps` stand in for names in `twlive.denoise.figures`."""
        with ExitStack() as stack:
            for original, stand_in in swaps.items():
                stack.enter_context(patch(f"twlive.denoise.figures.{original}", stand_in))
            trials = [Trial({"clean": model}, examples, model.imaging) for examples in cases]
        answer = INPUT if name == "raw" else "clean"
        table.append([name, *(f"{trial.errors()[answer].mean():.3f}" for trial in trials)])

    # A last look that starts a scene is still integrated, but the denoiser has no past.
    forgetful = [
        [e._replace(looks=(e.looks[-1]._replace(is_first=True),)) for e in case] for case in suite
    ]
    score("raw", model, suite)
    score("shipped", model, suite)
    score("with the gate always open", model, suite, strength=lambda *_: 1.0)
    score("with no share of raw kept", model, suite, LEAST_KEPT=0.0)
    score("with no trails", model, forgetful)
    score("the paper's plain model", load_model("paper"), suite)
    print(markdown_table(table))


if __name__ == "__main__":
    main()
