"""Self-contained HTML pages, from a package's Jinja template."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from gridmatte.io.files import write_bytes


def encode_data_url(image_file: bytes, image_format: str) -> str:
    """Return the URL that embeds `image_file`, whose MIME subtype is `image_format`."""
    return f"data:image/{image_format};base64,{base64.b64encode(image_file).decode()}"


def write_page(path: Path, package: str, template_name: str, **variables: Any) -> None:
    """Render the template `template_name` of `package` to `path`, escaping all `variables`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    html = environment.get_template(template_name).render(variables)
    write_bytes(path, html.encode(errors="replace"))
