"""Self-contained pages in one look. A command's template extends `page.html`."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from experiments.storage.run_folder import atomic


def write_page(file: Path, package: str, template: str, *, charts: bool = False, **values: Any) -> None:
    """Render a template from the folder `templates` of `package`. With `charts`, Vega is built in."""
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(__name__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = templates.get_template(template).render(vega=_vega() if charts else "", **values)
    with atomic(file) as stream:
        stream.write(page.encode(errors="replace"))


def gif_address(file: Path) -> str | None:
    """The file as a data address, if it really is a GIF."""
    try:
        data = file.read_bytes()
    except (OSError, ValueError):
        return None
    return f"data:image/gif;base64,{base64.b64encode(data).decode()}" if data.startswith(b"GIF8") else None


@cache
def _vega() -> str:
    import vl_convert

    # Given a snippet, it does not start its JavaScript engine, which aborts the process under `ulimit -v`.
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
