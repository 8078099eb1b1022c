from . import FOLDER, page_text, read_sources

FOLDER.mkdir(exist_ok=True)
for name, sections in read_sources().items():
    unfinished = FOLDER / f".unfinished-{name}"
    unfinished.write_text(page_text(name, sections), "utf-8")
    unfinished.replace(FOLDER / name)
