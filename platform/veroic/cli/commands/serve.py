"""`veroic serve`."""

from contextlib import suppress
from typing import Annotated, Literal

from typer import Argument, Option

from veroic.cli.options import DefaultEngine, EnhancedEngine, ModelName

Price = Annotated[
    str | None, Option(metavar="IN/OUT[/CACHED]", help="Money for a million tokens, as in 2.5/10.")
]


def serve(
    config: Annotated[
        str, Argument(help="A Serve config file, or a preset: local, remote, gpu.")
    ] = "local",
    default: DefaultEngine = None,
    enhanced: EnhancedEngine = None,
    verifier: Annotated[
        str | None, Option(metavar="ENGINE", help="For a bundle that was fitted with one.")
    ] = None,
    default_model: ModelName = None,
    enhanced_model: ModelName = None,
    verifier_model: ModelName = None,
    bundle: Annotated[
        str | None, Option(metavar="DIR", help="From `veroic train`, or `none`.")
    ] = None,
    budget: Annotated[
        float | None, Option(help="The share of requests that may escalate.", show_default="0.05")
    ] = None,
    spend: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="The share of the all-large bill that may be paid.",
            show_default="twice the budget",
        ),
    ] = None,
    limit: Annotated[
        str | None, Option(metavar="AMOUNT/PERIOD", help="Such as 500/month or 20/day.")
    ] = None,
    default_price: Price = None,
    enhanced_price: Price = None,
    burst: Annotated[
        float | None, Option(help="The most credits that are saved up.", show_default="10")
    ] = None,
    fallback: Annotated[
        Literal["budget", "always"] | None,
        Option(help="`always` fails over outside --budget and --spend.", show_default="budget"),
    ] = None,
    replicas: Annotated[
        str | None, Option(metavar="N|MIN:MAX", help="Of the Controller.", show_default="1")
    ] = None,
    enhanced_replicas: Annotated[
        str | None, Option(metavar="MIN:MAX", help="Of the enhanced pool.", show_default="1")
    ] = None,
    host: Annotated[
        str | None, Option(help="Any but loopback needs an API key.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, Option(min=1, max=65535, show_default="8000")] = None,
    state: Annotated[
        str | None, Option(metavar="DIR", help="Where the ledger and live changes are kept.")
    ] = None,
    record: Annotated[
        str | None, Option(metavar="DIR", help="Store requests and answers there, to train on.")
    ] = None,
    shadow: Annotated[
        Literal["default", "enhanced"] | None,
        Option(help="Always answer from this model, and report what Veroic would have done."),
    ] = None,
    keys: Annotated[
        str | None, Option(metavar="FILE", help="Tenants and their keys. Reloaded live.")
    ] = None,
    run_tests: Annotated[
        bool, Option("--run-tests", help="Run a request's `veroic.tests` in the sandbox.")
    ] = False,
) -> None:
    """Start the gateway, and serve until Ctrl-C."""
    from veroic.cli.steps import steps
    from veroic.serving.launch import run_gateway
    from veroic.serving.serve_file import ServeFile
    from veroic.storage import absolute

    options = {
        "default.source": default,
        "enhanced.source": enhanced,
        "verifier.source": verifier,
        "default.model": default_model,
        "enhanced.model": enhanced_model,
        "verifier.model": verifier_model,
        "bundle": bundle if bundle in (None, "none") else absolute(str(bundle)),
        "budget": budget,
        "spend": spend,
        "limit": limit,
        "default.price": default_price,
        "enhanced.price": enhanced_price,
        "burst": burst,
        "fallback": fallback,
        "replicas": replicas,
        "pools.enhanced.replicas": enhanced_replicas,
        "state": state and absolute(state),
        "record": record and absolute(record),
        "shadow": shadow,
        "keys_file": keys and absolute(keys),
        "signals.run_tests": run_tests or None,
    }
    file = ServeFile(config, options, host=host, port=port)
    with suppress(KeyboardInterrupt), steps() as show:

        def announce(url: str) -> None:
            show(None)
            print(f"Veroic is ready at {url}/v1, with a dashboard at {url}/dashboard. Try:")
            print(f'  {_command()} ask "What is 17 * 23?" --url {url}', flush=True)

        run_gateway(file, on_progress=show, on_ready=announce)


def _command() -> str:
    """This command as the user's shell can find it."""
    import shlex
    import shutil
    import sys

    if shutil.which("veroic"):
        return "veroic"
    is_module = sys.argv[0].endswith("__main__.py")
    return shlex.join([sys.executable, "-m", "veroic"] if is_module else sys.argv[:1])
