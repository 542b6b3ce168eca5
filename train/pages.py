"""Reports as single HTML files that load nothing and run nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_environment = Environment(
    loader=PackageLoader("postlion.train"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template_name: str, **values: object) -> str:
    return _environment.get_template(template_name).render(values)
