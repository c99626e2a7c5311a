"""What `--figures` adds: the source paper's tables and figures, redrawn for this sample."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np

from lidhm.diagnosis.result import Result
from lidhm.files import images
from lidhm.paper.tables import paper_tables
from lidhm.report import image_figures, plotting, statistics_figures, tables, views

_CHOSEN_CELLS = 2  # of each label
_FEWEST_CELLS = 3  # for any statistic


def write(result: Result, folder: Path) -> None:
    """Write what the result allows: nothing for an unusable frame, the paper's tables for its method."""
    fields = views.fields(result)
    if not fields:
        return
    folder.mkdir(exist_ok=True)
    with ThreadPoolExecutor(1) as helper:  # drawing uses one core
        masks = helper.submit(_write_masks, fields, folder, numbered=len(result.fields) > 1)
        _write_figures(result, fields, folder)
    masks.result()


def _write_masks(fields: list[views.ShownField], folder: Path, *, numbered: bool) -> None:
    for field in fields:
        name = f"labels-{field.number}.tif" if numbered else "labels.tif"
        images.write_map(folder / name, field.picture.label_mask(), field.picture.sample_pixel_um)


def _write_figures(result: Result, fields: list[views.ShownField], folder: Path) -> None:
    by_paper = paper_tables(result.paper) if result.paper else {}
    sheets = {name: tables.as_columns(rows) for name, rows in by_paper.items()}

    with matplotlib.rc_context(plotting.STYLE):
        figures = {"stages": image_figures.stages(views.most_telling(fields))}
        chosen = np.concatenate([views.examples(result, label, _CHOSEN_CELLS) for label in views.COUNTED])
        if chosen.size:
            figures["cells"] = image_figures.single_cells(fields, chosen)
            tables.write_cells(folder / "chosen-cells.csv", chosen)
        if result.cells_counted >= _FEWEST_CELLS:
            figures["correlations"] = statistics_figures.correlations(result)
            figures["densities"] = statistics_figures.densities(result)
            figures["scatter"] = statistics_figures.scatter(result)
            sheets["features-by-label.csv"] = tables.features_by_label(result.cells)
        for name, figure in figures.items():
            if result.simulated:
                figure.suptitle("Simulated sample", x=0.995, y=0.995, ha="right", size=7, color="0.35")
            figure.savefig(folder / f"{name}.svg", dpi=200, metadata={"Date": None})
    for name, columns in sheets.items():
        tables.write(folder / name, columns)
