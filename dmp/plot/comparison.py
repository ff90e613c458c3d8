"""The distances between the members of a collection, as a matrix in which like members lie together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh.models import Column, FixedTicker, LinearColorMapper, PlainText
from bokeh.palettes import Blues256
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from dmp.kernels.rules import Floats
from dmp.model.members import Name
from dmp.plot.document import document, page_path
from dmp.plot.maps import distance_hover
from dmp.plot.style import color_bar, panel

SIDE, MAX_LABELS = 640, 50


def comparison_page(mpdists: Floats, names: Sequence[Name], window: int, title: str, out: Any) -> Column:
    path, farthest = page_path(out), mpdists.max(where=np.isfinite(mpdists), initial=0)
    order = leaves_list(linkage(squareform(np.minimum(mpdists, farthest), checks=False), "average"))
    # Where members outnumber pixels, the greatest distance is drawn, so that an odd one still shows.
    starts = np.arange(0, len(order), -(-len(order) // SIDE))
    image = np.maximum.reduceat(np.maximum.reduceat(mpdists[np.ix_(order, order)], starts), starts, axis=1)
    ends = -0.5, len(order) - 0.5
    options = {"max_width": SIDE + 200, "tools": "box_zoom,reset", "toolbar_location": "above"}
    plot = panel(None, SIDE, x_range=ends, y_range=ends[::-1], **options)
    colors = LinearColorMapper(palette=Blues256, low=0, high=farthest or 1, nan_color="#eeeeee")
    shown = np.where(np.isfinite(image), image, np.nan).astype(np.float32)
    drawn = plot.image(
        [shown], x=-0.5, y=-0.5, dw=len(order), dh=len(order), color_mapper=colors, name="mpdist"
    )
    plot.add_layout(color_bar(colors), "right")
    plot.add_tools(distance_hover(drawn))
    labelled = list(range(0, len(order), -(-len(order) // MAX_LABELS)))
    for axis in plot.axis:
        axis.ticker = FixedTicker(ticks=labelled)
        axis.major_label_overrides = {at: PlainText(str(names[order[at]])) for at in labelled}
    plot.xaxis.major_label_orientation, plot.grid.visible = "vertical", False
    caption = f"MPdist between {len(order):,} members, window {window:,}. Dark is near."
    return document(str(title), caption, [plot], path)
