// Conveniences: live updates, the theme, selection and keys. Every page works without them.
// Markup comes only from the server, and nothing here reads a job's data.
"use strict";

const UPDATE_EVERY_MS = 5000;
const html = document.documentElement;
const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// This runs before the first paint, so a page never flashes in the other theme.
html.classList.add("scripted");
try {
  html.dataset.theme = localStorage.getItem("relino-theme") ?? "";
} catch {
  // Storage is turned off, so the system's theme applies.
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (html.dataset.theme || system) === "dark" ? "light" : "dark";
  html.dataset.theme = theme === system ? "" : theme;
  try {
    localStorage.setItem("relino-theme", html.dataset.theme);
  } catch {
    // The choice lasts until the next page.
  }
}

// Whether replacing `region` would take something from under the visitor's hands.
function isInUse(region) {
  const selection = getSelection();
  return (
    one(":focus-visible, :active, details[open], [aria-busy]", region) ||
    all("input, textarea", region).some((field) => field.value !== field.defaultValue) ||
    all("pre, ol", region).some((box) => box.scrollTop > 0) ||
    (!selection.isCollapsed && region.contains(selection.anchorNode))
  );
}

async function update() {
  const options = { redirect: "error", signal: AbortSignal.timeout(60000) };
  const response = await fetch(location.href, options);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  let state = "Live";
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (isInUse(region)) state = "Held";
    else if (fresh) region.replaceWith(fresh);
  }
  return state;
}

async function keepUpdated(button) {
  const isPaused = () => button.dataset.state === "Paused";
  const show = (state) => (button.textContent = button.dataset.state = state);
  button.addEventListener("click", () => show(isPaused() ? "Live" : "Paused"));
  button.hidden = false;
  // A change takes a moment to show its effect, so the first update after one comes early.
  let wait = one("[role=status]") ? 1000 : UPDATE_EVERY_MS;
  for (; one("[data-live]"); wait = UPDATE_EVERY_MS) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    if (document.hidden || isPaused()) continue;
    const state = await update().catch(() => "Offline");
    if (!isPaused()) show(state);
  }
  button.hidden = true;
}

function trackSelection(form) {
  const boxes = all("input[name=id]", form);
  const show = () => {
    const count = boxes.filter((box) => box.checked).length;
    one("#selected").textContent = count || "";
    one("#all").checked = count === boxes.length;
    one("#all").indeterminate = count > 0 && count < boxes.length;
    const isEmpty = count === 0 && form.elements.scope.value === "selected";
    all(".toolbar button", form).forEach((button) => (button.disabled = isEmpty));
  };
  form.addEventListener("change", ({ target }) => {
    if (target.id === "all") boxes.forEach((box) => (box.checked = target.checked));
    if (target.type === "checkbox") form.elements.scope.value = "selected";
    show();
  });
  addEventListener("pageshow", show);
}

function moveFocus(by) {
  const stops = all("main a.name, .timeline summary");
  const row = document.activeElement.closest("tr, li, details");
  const at = stops.findIndex((stop) => row?.contains(stop));
  stops[Math.max(at + by, 0)]?.focus();
}

const KEYS = {
  "/": () => one("#find")?.focus(),
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  x: () => document.activeElement.closest("tr")?.querySelector("input[name=id]")?.click(),
};

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});

addEventListener("click", ({ target }) => {
  if (target.closest("#theme")) switchTheme();
  if (target.closest("[data-back]")) history.back();
});

// Space around a pasted name is a slip. The server matches exactly, as its own links need.
addEventListener("submit", ({ target }) => {
  all(".filters .field input", target).forEach((field) => (field.value = field.value.trim()));
});

// A double click must not send a signal or restart a job twice.
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});
addEventListener("pageshow", () => all("[aria-busy]").forEach((form) => (form.ariaBusy = null)));

addEventListener("DOMContentLoaded", () => {
  if (one("[data-live]")) keepUpdated(one("#live"));
  if (one("#all")) trackSelection(one("#all").form);
  const tab = one(".tabs [aria-current]");
  if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - innerWidth / 3;
  // A reload should not announce the same change again.
  const url = new URL(location.href);
  if (url.searchParams.has("done")) {
    url.searchParams.delete("done");
    history.replaceState(null, "", url);
  }
});
