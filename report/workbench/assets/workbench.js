// Every page works without this script. It adds the theme switch, local times, search as you
// type, and updates without a reload.
"use strict";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

// Storage belongs to one port, so it can keep the pages' key. With that, an address that has no
// key, or an earlier start's, leads to its page.
const { prefix, base, wanted } = root.dataset;
const knownBase = localStorage.getItem(`base ${prefix}`);
if (base && base !== prefix) {
  localStorage.setItem(`base ${prefix}`, base);
  goWhereAsked(base);
} else if (wanted && knownBase && !location.pathname.startsWith(knownBase + "/")) {
  location.replace(knownBase + wanted + location.hash);
} else if (wanted && wanted !== "/") {
  localStorage.setItem(`asked ${prefix}`, JSON.stringify({ page: wanted + location.hash, time: Date.now() }));
}

/**
 * Leads to the page that was refused for want of the link, if that was within the last ten minutes.
 * @param {string} base
 */
function goWhereAsked(base) {
  /** @type {{page: string, time: number} | null} */
  const asked = JSON.parse(localStorage.getItem(`asked ${prefix}`) ?? "null");
  localStorage.removeItem(`asked ${prefix}`);
  if (asked && Date.now() - asked.time < 10 * 60_000) location.replace(base + asked.page);
}

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {Document} page */
function localiseTimes(page) {
  for (const time of page.querySelectorAll("time")) {
    time.title = time.textContent ?? "";
    time.textContent = moment.format(new Date(time.dateTime));
  }
}

/**
 * Makes a node like a fresh one in place, so that focus, selection, scrolling, typed text and
 * opened details survive.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element) || old.tagName !== fresh.tagName || old.id !== fresh.id) {
    old.replaceWith(fresh);
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const olds = [...old.childNodes];
  const freshes = [...fresh.childNodes];
  freshes.forEach((child, i) => (i < olds.length ? patch(olds[i], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

let latest = 0;

/** Fetches this page again and patches it. An answer that a later request has overtaken is dropped. */
async function refresh() {
  const request = ++latest;
  const response = await fetch(location.href).catch(() => null);
  const html = await response?.text().catch(() => null);
  if (request !== latest) return;
  const lost = !response || !html || response.status === 401;
  document.getElementById("offline")?.toggleAttribute("hidden", !lost);
  if (lost) return;
  if (response.redirected) return location.replace(response.url);
  const page = new DOMParser().parseFromString(html, "text/html");
  const [old, fresh] = [document.querySelector("main"), page.querySelector("main")];
  localiseTimes(page);
  if (old && fresh) patch(old, fresh);
  document.body.toggleAttribute("data-live", page.body.hasAttribute("data-live"));
  searchOn();
}

async function keepUpToDate() {
  if (!document.hidden && document.body.hasAttribute("data-live")) await refresh();
  setTimeout(keepUpToDate, 1000);
}

/** @param {string} address */
function show(address) {
  history.replaceState(null, "", address);
  refresh();
}

// The server searches a huge log a part at a time.
function searchOn() {
  const link = document.querySelector("a[data-continue]");
  if (link instanceof HTMLAnchorElement) show(link.href);
}

let typing = 0;
document.addEventListener("input", ({ target }) => {
  const form = target instanceof HTMLInputElement ? target.form : null;
  if (!form?.hasAttribute("data-instant")) return;
  const query = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  clearTimeout(typing);
  typing = setTimeout(() => show("?" + query), 120);
});

// The second click of a double click would send a form again, or land on a button of the next page.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest("form button")) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  const inField = event.target instanceof Element && event.target.matches("input, textarea");
  if (event.key === "/" && !inField && search instanceof HTMLInputElement) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});

document.addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme")?.addEventListener("click", switchTheme);
  for (const current of document.querySelectorAll(".side [aria-current]")) {
    const list = current.parentElement;
    if (list && current instanceof HTMLElement) list.scrollTo(0, current.offsetTop - list.clientHeight / 2);
  }
  localiseTimes(document);
  searchOn();
  setTimeout(keepUpToDate, 500);
});
