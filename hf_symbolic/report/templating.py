"""The HTML templates. Whatever text they are given stays text."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def render_html(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def template_text(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")
