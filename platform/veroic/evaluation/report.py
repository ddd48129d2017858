"""A `Report` as report.json and as one self-contained page, report.html."""

import base64

import jinja2
import msgspec

from veroic import storage
from veroic.control import bundle
from veroic.errors import VeroicError
from veroic.evaluation import formatting, plots
from veroic.evaluation.lineup import ABLATIONS, TITLES
from veroic.evaluation.results import Report

JSON_NAME, HTML_NAME = "report.json", "report.html"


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


def require_writable(folder: str) -> None:
    try:
        bundle.require_writable(folder)
    except VeroicError as error:
        raise _cannot_write(folder, error.__cause__ or error) from None


def write_report(report: Report, folder: str) -> None:
    document = msgspec.json.format(msgspec.json.encode(report)) + b"\n"
    try:
        storage.write_bytes(storage.join(folder, JSON_NAME), document)
        storage.write_bytes(storage.join(folder, HTML_NAME), to_html(report).encode())
    except OSError as error:
        raise _cannot_write(folder, error) from None


def _cannot_write(folder: str, cause: BaseException) -> VeroicError:
    return VeroicError(f"cannot write the report to the folder {folder}: {cause}")


def _data_url(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
