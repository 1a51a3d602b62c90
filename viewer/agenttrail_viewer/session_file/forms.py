"""The forms that the file can take, by its extension."""

from agenttrail_viewer.session_file import as_html, as_markdown

RENDERERS = {
    ".md": as_markdown.render,
    ".markdown": as_markdown.render,
    ".html": as_html.render,
    ".htm": as_html.render,
}
