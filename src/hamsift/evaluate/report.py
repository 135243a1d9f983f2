"""An evaluation as one self-contained page."""

import math
import os
from collections.abc import Sequence

import jinja2
import numpy as np

from hamsift.evaluate import charts, protocols
from hamsift.evaluate import study as studies
from hamsift.evaluate.wording import interval, share
from hamsift.progress import Progress


def render(template: str, **values: object) -> str:
    """Everything is escaped unless the template marks it safe, which it does only for charts."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hamsift.evaluate"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"share": share, "interval": interval, "n": "{:,}".format}
    return environment.get_template(template).render(values)


def write(path: str, page: str) -> None:
    """For the owner alone, since the page quotes mail."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with open(descriptor, "w", encoding="utf-8", errors="replace") as file:
        file.write(page)


def filter_page(study: studies.Study, progress: Progress) -> str:
    summary = study.summary
    spam = np.array([one.sample.spam for one in study.judged])
    scores = np.array([one.verdict.log_odds for one in study.judged])
    ham_cut = math.log(study.settings.ham_cut / (1 - study.settings.ham_cut))
    spam_cut = float(np.median([one.verdict.cut for one in study.judged]))
    points = studies.learning_curve(study, progress)
    lines: dict[str, Sequence[float]] = {
        "Spam missed": [point.summary.spam_missed.rate for point in points],
        "Wanted mail junked": [point.summary.ham_junked.rate for point in points],
    }
    return render(
        "filter.html",
        study=study,
        summary=summary,
        method=protocols.DESCRIPTIONS[study.protocol],
        roc=charts.roc(spam, scores, (summary.ham_junked.rate, 1 - summary.spam_missed.rate)),
        histogram=charts.histogram(spam, scores, (ham_cut, spam_cut)),
        curve=charts.curves([p.lessons for p in points], lines, "Messages learned", "Mistakes"),
        reliability=charts.reliability(
            summary.calibration, "Claimed chance of spam", "Share that was spam"
        ),
        terms=studies.top_terms(study),
        doubted=studies.doubted_labels(study),
    )
