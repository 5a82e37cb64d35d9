"""The arguments, options and environment variables that several commands share."""

import os
from collections.abc import Mapping

import click

from handoff_pickup.cli.formats import FORMATS
from handoff_pickup.cli.output import fail
from handoff_pickup.cli.report import USAGE
from handoff_pickup.settings import Settings, SettingsError, load_settings
from handoff_pickup.verdict.model import Language, Options

workspace_argument = click.argument("workspace", required=False)
handoff_option = click.option(
    "--handoff",
    metavar="FILE",
    help="A file, a snapshot's name, auto to find one, or - for standard input. [default: latest.md]",
)
branch_option = click.option(
    "--branch",
    metavar="NAME",
    help="The branch that a detached checkout stands for. [default: GitHub's or GitLab's]",
)
lang_option = click.option("--lang", type=click.Choice(["en", "zh"]), default="en", show_default=True)
format_option = click.option(
    "--format", "format_name", type=click.Choice(FORMATS), default="text", show_default=True
)


def read_settings() -> Settings:
    try:
        return load_settings(os.environ)
    except SettingsError as error:
        fail(error, USAGE)


def verdict_options(branch: str | None, lang: Language, **values: object) -> Options:
    """Checks the values with the API's own schema, so that both refuse the same things."""
    values["branch"] = branch or ci_branch(os.environ)
    given = {name: value for name, value in values.items() if value is not None}
    return _checked_options(given | {"lang": lang}) if given else Options(lang=lang)


def _checked_options(given: Mapping[str, object]) -> Options:
    # These are slow to import, and most runs have nothing for them to check.
    from marshmallow import ValidationError

    from handoff_pickup.schemas import inputs

    try:
        return inputs.build(Options, inputs.VerdictQuery().load(given))
    except ValidationError as error:
        name, messages = next(iter(error.messages_dict.items()))
        raise click.BadParameter(messages[-1], param_hint=f"--{name.replace('_', '-')}") from None


def ci_branch(environ: Mapping[str, str]) -> str | None:
    """The branch that GitHub Actions or GitLab CI checked out detached. A tag or a merge ref is none."""
    for name in ("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH"):
        if environ.get(name):
            return environ[name]
    if reference := environ.get("GITHUB_REF"):
        return reference.removeprefix("refs/heads/") if reference.startswith("refs/heads/") else None
    if environ.get("GITHUB_REF_TYPE") == "tag" or environ.get("CI_COMMIT_TAG"):
        return None
    return environ.get("GITHUB_REF_NAME") or environ.get("CI_COMMIT_REF_NAME") or None
