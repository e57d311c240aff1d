"""Tables in Markdown, ready for docs/performance.md."""


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
