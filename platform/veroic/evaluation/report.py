"""A `Report` as report.json and as one self-contained page, report.html."""

import base64

import jinja2
import msgspec

from veroic.evaluation import formatting, plots
from veroic.evaluation.lineup import ABLATIONS, TITLES
from veroic.evaluation.results import Report
from veroic.outputs import Output, json_with

JSON_NAME, HTML_NAME = "report.json", "report.html"
REPORT = Output(
    "report",
    {
        JSON_NAME: json_with("format_version", "recordings", "traffic"),
        HTML_NAME: lambda content: b"<title>Veroic evaluation</title>" in content[:1024],
    },
)


def to_html(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("veroic.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"data_url": _data_url, "budget": formatting.budget}
    return environment.get_template("report.html").render(
        report=report, show=formatting, plots=plots, titles=TITLES, ablations=ABLATIONS
    )


def write_report(report: Report, folder: str) -> None:
    document = msgspec.json.format(msgspec.json.encode(report)) + b"\n"
    REPORT.write(folder, {JSON_NAME: document, HTML_NAME: to_html(report).encode()})


def _data_url(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
