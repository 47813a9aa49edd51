// The chosen view in the page's address, so that a link or a reload shows the same.

const ADDRESS = { period: ["at", data.labels], against: ["against", data.labels], chosen: ["series", data.names] };

function writeAddress(shown) {
  const words = new URLSearchParams({ kind: shown.kind });
  for (const [key, [word, texts]] of Object.entries(ADDRESS)) {
    if (texts.length > 1 && shown[key] >= 0) words.set(word, texts[shown[key]]);
  }
  history.replaceState(null, "", `#${words}`);
}

/** What the address leaves out, or the page does not know, is as when it opens, but with nothing compared. */
function readAddress() {
  const words = new URLSearchParams(location.hash.slice(1));
  if (!words.size) return data.opening;
  const shown = { ...data.opening, against: -1 };
  if (Object.hasOwn(data.networks, words.get("kind"))) shown.kind = words.get("kind");
  for (const [key, [word, texts]] of Object.entries(ADDRESS)) {
    if (texts.includes(words.get(word))) shown[key] = texts.indexOf(words.get(word));
  }
  return shown;
}

