"""Write the executed template as one HTML file.

Only cells tagged ``report`` are taken, and of their outputs only tables, sentences and figures.
Code, parameters, printed text, warnings and the notebook's metadata never reach the page.
"""

from collections.abc import Iterator
from datetime import date
from html import escape
from importlib.metadata import version
from typing import Any

TAG = "report"
EXAMPLE = "In the example"  # From these words on, alt text is true only of the book's own data.
SIGNATURE = '<meta name="generator" content="eyelab">'
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1f2937; background: white;
       max-width: 54rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d1d5db; break-after: avoid }
table { border-collapse: collapse; margin: .8rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right }
td:not(:first-child) { white-space: nowrap }
tbody th { text-align: left; font-weight: normal }
tbody tr:last-child { border-bottom: 1px solid }
img { max-width: 100% }
.output { overflow-x: auto; break-inside: avoid }
.guide, footer { color: #4b5563; font-size: .92rem }
footer { margin-top: 3rem }
"""


def in_report(cell: Any) -> bool:
    return TAG in cell.metadata.get("tags", [])


def render(notebook: Any, title: str) -> str:
    """The page for an executed notebook."""
    body = "\n".join(part for cell in notebook.cells if in_report(cell) for part in _parts(cell))
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
{SIGNATURE}
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{STYLE}</style>
</head>
<body>
<main>
<h1>{escape(title)}</h1>
{body}
</main>
<footer>Made on {date.today().isoformat()} with eyelab {version("eyelab")}, from chapter 18 of
<i>Two Eyes, One Patient</i>.</footer>
</body>
</html>
"""


def _parts(cell: Any) -> Iterator[str]:
    from markdown_it import MarkdownIt

    if cell.cell_type == "markdown":
        text = MarkdownIt().render(cell.source)
        yield text.replace("<p>", '<p class="guide">').replace("<ul>", '<ul class="guide">')
        return
    shown = [output.get("data", {}) for output in cell.outputs]
    alt = cell.metadata.get("mystnb", {}).get("image", {}).get("alt", "")
    alt = escape(alt.partition(EXAMPLE)[0].strip())
    for data in shown:
        if "image/png" in data:
            source = f"data:image/png;base64,{data['image/png'].strip()}"
            yield f'<p><img alt="{alt}" src="{source}"></p>'
    for data in shown:  # After the figures, since a figure's cell ends with its caption.
        if "text/html" in data:
            yield f'<div class="output">{data["text/html"]}</div>'
