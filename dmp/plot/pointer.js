// The mouse over a line: a click on a marked stretch, its name or its dot goes there, and the cursor says so.

// How near a click must be, and how wide a stretch is once it has been reached.
const NEAR_PIXELS = 11
const WIDE_PIXELS = 60

function flagAt({flags, view, isServed}, x, pixels) {
  const {x0, x1, text} = flags.data
  const pixelsPerX = pixels / (view.end - view.start)
  let [best, least] = [-1, NEAR_PIXELS]
  x0.forEach((start, n) => {
    // On a served page, a click within a wide stretch picks the window that is there.
    if (isServed && (x1[n] - start) * pixelsPerX > WIDE_PIXELS) return
    const apart = Math.max(start - x, x - x1[n], 0) * pixelsPerX + (text[n] ? 0 : 2)
    if (apart < least) [best, least] = [n, apart]
  })
  return best
}

export default (args, event, _, context) => {
  const {flags, view, clicked} = args
  const plot = event.origin
  const isInside = view.start <= event.x && event.x <= view.end
  const n = isInside ? flagAt(args, event.x, plot.inner_width) : -1
  if (event.event_name == "tap") {
    if (n >= 0) view.setv({start: flags.data.start[n], end: flags.data.end[n]})
    if (isInside) clicked.tags = [event.x, n < 0 ? null : flags.data.row[n], plot.id, Date.now()]
    return
  }
  // Bokeh sets the cursor on every move, so only a rule that is important outlasts it.
  const surface = context.index.get_one(plot).canvas_view.events_el
  if (!surface.querySelector("style")) {
    surface.appendChild(document.createElement("style")).textContent = ".dmp-link { cursor: pointer !important }"
  }
  surface.classList.toggle("dmp-link", n >= 0)
}
