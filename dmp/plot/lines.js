// Redraws a stack of lines for its view. lines.py has the models that are its arguments.

const BINS = 2048
// Two points this many pixels apart look like neighbours in the data.
const VISIBLE_PIXELS = 3
// A server is asked for points once the view has rested for so many milliseconds.
const REST = 30

const decoded = new WeakMap()
const timers = new WeakMap()

function runningSums(steps) {
  let sum = 0
  return Float64Array.from(steps, (step) => (sum += step))
}

// The finest points that the browser has of a line.
function finest({detail, shown}) {
  if (!detail.data.y.length) return shown.data
  if (!decoded.has(detail)) {
    const {dx, y, step} = detail.data
    decoded.set(detail, {x: runningSums(dx), y, row: runningSums(step)})
  }
  return decoded.get(detail)
}

// The first place in ascending values that is at or past `x`.
function placeOf(values, x) {
  let [low, high] = [0, values.length]
  while (low < high) {
    const middle = (low + high) >> 1
    if (values[middle] < x) low = middle + 1
    else high = middle
  }
  return low
}

// The places in view, and one more on each side.
function inView({x}, view) {
  return [Math.max(placeOf(x, view.start) - 1, 0), Math.min(placeOf(x, view.end) + 1, x.length)]
}

// The least and the greatest point of each bin, and each break that is wider than a bin.
function thinned(points, view) {
  const {x, y, row} = points
  const [first, stop] = inView(points, view)
  const width = stop - first > 2 * BINS ? (view.end - view.start) / BINS : 0
  const kept = []
  let [bin, low, high, missing] = [NaN, -1, -1, -1]
  const close = () => low >= 0 && kept.push(...new Set([Math.min(low, high), Math.max(low, high)]))
  for (let at = first; at < stop; at++) {
    if (!width) kept.push(at)
    else if (Number.isNaN(y[at])) missing = at
    else {
      const own = Math.floor((x[at] - view.start) / width)
      if (own != bin) {
        close()
        if (missing >= 0 && own - bin > 1) kept.push(missing)
        bin = own
        low = high = at
      }
      missing = -1
      if (y[at] < y[low]) low = at
      if (y[at] > y[high]) high = at
    }
  }
  close()
  const take = (values) => Float64Array.from(kept, (at) => values[at])
  return {x: take(x), y: take(y), row: take(row)}
}

function fitHeight({plot, shown, reach}, view, room) {
  const {x, y} = shown.data
  const inside = y.filter((value, at) => view.start <= x[at] && x[at] <= view.end && !Number.isNaN(value))
  const values = inside.length > 1 ? inside : y.slice(...inView(shown.data, view)).filter(Number.isFinite)
  if (!values.length) return
  const [low, high] = [Math.min(...values, ...reach), Math.max(...values, ...reach)]
  const margin = 0.06 * (high - low || Math.abs(high) || 1)
  const above = ((high - low + 2 * margin) * room) / (plot.frame_height - room)
  plot.y_range.setv({start: low - margin, end: high + margin + above})
}

function paint({shown, flags, painted, lone}, view) {
  const {x, y} = shown.data
  // A line shows nothing of a point between two gaps.
  const has = (at) => Number.isFinite(y[at])
  const isLone = (_, at) => has(at) && !has(at - 1) && !has(at + 1) && view.start <= x[at] && x[at] <= view.end
  lone.data = {x: x.filter(isLone), y: y.filter(isLone)}
  if (!painted) return
  const {x0, x1, color} = flags.data
  const runs = Array.from(x0, (start, n) => [placeOf(x, start), placeOf(x, x1[n]) + (x[placeOf(x, x1[n])] == x1[n])])
  const cut = (values) => runs.map((run) => Array.from(values.slice(...run)))
  painted.data = {xs: cut(x), ys: cut(y), color}
}

// The most rows between two points that are drawn visibly apart.
function widestSkip(points, view, pixelsPerX) {
  const {x, y, row} = points
  const [first, stop] = inView(points, view)
  let widest = 1
  for (let at = first + 1; at < stop; at++) {
    const isDrawn = !Number.isNaN(y[at]) && !Number.isNaN(y[at - 1])
    if (isDrawn && (x[at] - x[at - 1]) * pixelsPerX > VISIBLE_PIXELS) widest = Math.max(widest, row[at] - row[at - 1])
  }
  return widest
}

// In three rows, the earlier flags first. A name that finds no room waits for a closer zoom.
function placeNames({flags, names, view}, pixelsPerX) {
  const {x0, x1, text, color} = flags.data
  const levels = [[], [], []]
  const placed = Object.fromEntries(Object.entries(names.data).map(([key, values]) => [key, [...values]]))
  placed.x.fill(NaN)
  placed.text.fill("")
  text.forEach((name, n) => {
    if (!name || x1[n] < view.start || x0[n] > view.end) return
    const margin = 12 / pixelsPerX
    const middle = (Math.max(x0[n], view.start) + Math.min(x1[n], view.end)) / 2
    const x = Math.min(Math.max(middle, view.start + margin), view.end - margin)
    const level = levels.findIndex((taken) => taken.every((other) => Math.abs(other - x) > 2.2 * margin))
    const slot = levels.flat().length
    if (level < 0 || slot == placed.x.length) return
    levels[level].push(x)
    const label = {x, y: 2 + 13 * level, text: name, color: color[n]}
    for (const key in label) placed[key][slot] = label[key]
  })
  names.data = placed
}

export default (args, changed) => {
  const {view, lines, notice, advice, ink, asked, room, isServed} = args
  const visible = lines.filter(({plot}) => plot.visible)
  const width = visible[0]?.plot.properties.inner_width
  if (!width || width.is_unset || !(view.end > view.start)) return
  const pixelsPerX = width.get_value() / (view.end - view.start)
  let skip = 1
  for (const line of visible) {
    const points = finest(line)
    if (line.detail.data.y.length) line.shown.data = thinned(points, view)
    fitHeight(line, view, line == lines[0] ? room : 0)
    paint(line, view)
    skip = Math.max(skip, widestSkip(points, view, pixelsPerX))
  }
  placeNames(args, pixelsPerX)
  const words = `These are not all the points: up to ${(skip - 1).toLocaleString("en")} are left out between two.`
  notice.text = skip > 1 ? `<b style="color: ${ink}">${words} ${advice}</b>` : ""
  if (isServed && changed == view) {
    clearTimeout(timers.get(view))
    timers.set(view, setTimeout(() => (asked.tags = [view.start, view.end]), REST))
  }
}
