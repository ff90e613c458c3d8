// The page has lost its server.

const RETRY_MILLISECONDS = 2000

async function reloadOnceBack() {
  try {
    if ((await fetch(location.href, {cache: "no-store"})).ok) return location.reload()
  } catch {
    // It is still away.
  }
  setTimeout(reloadOnceBack, RETRY_MILLISECONDS)
}

export default ({root, ink}) => {
  const banner = document.createElement("div")
  banner.role = "alert"
  banner.style.cssText = `position: sticky; top: 0; z-index: 9; padding: 10px 16px; background: ${ink}`
  banner.style.cssText += "; color: white; font: 600 14px system-ui, sans-serif"
  banner.textContent = `The server stopped answering at ${new Date().toLocaleTimeString()}, so this page is out of date.`
  document.body.prepend(banner)
  // A heading that has a rate or a time left also has, as its tag, the words that stay true.
  for (const model of root.references()) {
    if (model.name == "heading" && model.tags.length) model.setv({text: model.tags[0]}, {sync: false})
  }
  root.setv({styles: {...root.styles, opacity: "0.55"}}, {sync: false})
  setTimeout(reloadOnceBack, RETRY_MILLISECONDS)
}
