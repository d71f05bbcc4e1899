// Follows a live run: fetches the page that data-follow names, and takes what changed from it.
// Parts marked data-live are swapped by id, and new frames are added to the film.

const SHORTEST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 10000;
const MOST_FRAMES = 400;

const main = document.querySelector("main");
const pause = document.getElementById("pause");
const served = new WeakMap();
let paused = false;

function take(fresh, film) {
  const old = document.getElementById(fresh.id);
  // Compared with what the server sent, so that a <details> which the reader opened stays open.
  if (old && served.get(old) === fresh.outerHTML) return;
  served.set(fresh, fresh.outerHTML);
  if (!old) return film?.append(fresh);
  const focused = old.contains(document.activeElement) && document.activeElement.href;
  old.replaceWith(fresh);
  [...fresh.querySelectorAll("a")].find((a) => a.href === focused)?.focus({ preventScroll: true });
}

function update(page) {
  const film = document.getElementById("frames");
  const atEnd = innerHeight + scrollY >= document.body.scrollHeight - 120;
  page.querySelectorAll("[data-live]").forEach((part) => take(part));
  page.querySelectorAll("#frames > li").forEach((frame) => take(frame, film));
  while (film?.children.length > MOST_FRAMES) film.firstElementChild.remove();
  if (film && atEnd) scrollTo(0, document.body.scrollHeight);
}

async function follow(address) {
  const began = Date.now();
  let next = address;
  if (!paused && !document.hidden) {
    // A server that is away or busy is asked again; one that refuses is not.
    const response = await fetch(address).catch(() => null);
    if ([401, 403, 404].includes(response?.status)) next = null;
    const html = response?.ok && (await response.text().catch(() => null));
    if (html) {
      const page = new DOMParser().parseFromString(html, "text/html");
      next = page.querySelector("main").dataset.follow;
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
});
setTimeout(follow, SHORTEST_WAIT_MS, main.dataset.follow);
