"""What a search has marked on a page, as far as a reader can see it."""

_IN_VIEW = """() => [...CSS.highlights.get("found") ?? []].flatMap((mark) => {
    const range = new Range();
    range.setStart(mark.startContainer, mark.startOffset);
    range.setEnd(mark.endContainer, mark.endOffset);
    const box = range.getClientRects()[0];
    const onTop = box && document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    if (onTop !== mark.startContainer.parentElement && !onTop?.contains(mark.startContainer)) return [];
    for (let each = mark.startContainer.parentElement; each; each = each.parentElement) {
        const { top, bottom, right } = each.getBoundingClientRect();
        const clips = getComputedStyle(each).overflow !== "visible";
        if (clips && (box.top < top || box.bottom > bottom + 1 || box.right > right + 1)) return [];
    }
    const { data } = mark.startContainer;
    const line = data.slice(0, mark.startOffset).split("\\n").at(-1) + data.slice(mark.startOffset).split("\\n")[0];
    return [{ text: String(range), line }];
})"""
_SELECTED_ROWS = """() => {
    const bands = [...document.querySelectorAll(".xterm-selection > div")].map((each) => each.getBoundingClientRect());
    return [...document.querySelectorAll(".xterm-rows > div")].flatMap((row) => {
        const { top, height } = row.getBoundingClientRect();
        const middle = top + height / 2;
        const selected = bands.some((band) => band.width && band.top < middle && middle < band.bottom);
        const above = row.previousElementSibling?.textContent.trim();
        return selected && middle < innerHeight ? [{ text: row.textContent.trim(), above }] : [];
    });
}"""


def marks_in_view(page):
    """Return the `text` and `line` of each mark that nothing clips or covers."""
    return page.evaluate(_IN_VIEW)


def marked_rows(page):
    """Return the `text` of each marked row on a terminal's screen, and the text `above` it."""
    return page.evaluate(_SELECTED_ROWS)
