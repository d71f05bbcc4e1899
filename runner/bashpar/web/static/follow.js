// Follows a live run: fetches the page that data-follow names, and takes what changed from it.
// Parts marked data-live are swapped by id, and new frames are added to the film.

const SHORTEST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 10000;
const PATIENCE_MS = 30000;
const MOST_FRAMES = 400;

const main = document.querySelector("main");
const pause = document.getElementById("pause");
const served = new WeakMap();
const stale = document.getElementById("stale");
let paused = false;
let updatedAt = new Date();

// Says since when the page has stood still, and why. Without a reason, it takes the notice down.
function sayStale(why) {
  const text = why ? `Not updated since ${updatedAt.toLocaleTimeString()}: ${why}.` : "";
  if (stale.textContent === text) return;
  stale.textContent = text;
  stale.className = why ? "notice" : "";
}

function take(fresh, film) {
  const old = document.getElementById(fresh.id);
  if (old && served.get(old) === fresh.outerHTML) return;
  served.set(fresh, fresh.outerHTML);
  if (!old) return film?.append(fresh);
  const active = old.contains(document.activeElement) ? document.activeElement : null;
  // Someone is typing in it, so it waits for the next time.
  if (active?.matches("input")) return;
  const wasOpen = [...old.querySelectorAll("details")].map((each) => each.open);
  fresh.querySelectorAll("details").forEach((each, index) => (each.open ||= wasOpen[index]));
  old.replaceWith(fresh);
  const same = (each) => each.tagName === active?.tagName && each.href === active.href;
  [...fresh.querySelectorAll("a, summary")].find(same)?.focus({ preventScroll: true });
}

function update(page) {
  const film = document.getElementById("frames");
  const atEnd = innerHeight + scrollY >= document.body.scrollHeight - 120;
  page.querySelectorAll("[data-live]").forEach((part) => take(part));
  page.querySelectorAll("#frames > li").forEach((frame) => take(frame, film));
  while (film?.children.length > MOST_FRAMES) film.firstElementChild.remove();
  if (film && atEnd && !film.hasAttribute("data-still")) scrollTo(0, document.body.scrollHeight);
}

async function follow(address) {
  const began = Date.now();
  let next = address;
  if (!paused && !document.hidden) {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const response = await fetch(address, { signal }).catch(() => null);
    const html = (await response?.text().catch(() => null)) ?? "";
    const page = new DOMParser().parseFromString(html, "text/html");
    const fresh = page.querySelector("main")?.dataset;
    // A server that is away or busy is asked again; one that refuses is not.
    if (!fresh || response.status >= 429) {
      sayStale("the server isn't answering, and this page keeps trying");
    } else if (fresh.viewer !== main.dataset.viewer || !response.ok) {
      const ended = fresh.viewer !== main.dataset.viewer;
      sayStale(`${ended ? "your session has ended" : "the server refuses"}. Reload the page`);
      next = null;
    } else {
      next = fresh.follow;
      updatedAt = new Date();
      sayStale(null);
      update(page);
    }
  }
  // The slower the server, the less often it is asked.
  const wait = Math.min(LONGEST_WAIT_MS, Math.max(SHORTEST_WAIT_MS, 4 * (Date.now() - began)));
  if (next) setTimeout(follow, next === address ? wait : 0, next);
  else pause.hidden = true;
}

document.querySelectorAll("[data-live], #frames > li").forEach((e) => served.set(e, e.outerHTML));
pause.hidden = false;
pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume updates" : "Pause updates";
  sayStale(paused && "updates are paused");
});
setTimeout(follow, document.querySelector("[data-still]") ? 0 : SHORTEST_WAIT_MS, main.dataset.follow);
