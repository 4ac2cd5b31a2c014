/* The sortable, filterable list of requests. */
import { addressWith, choices, clock, meets } from "./address.js";
import { byId, clipped, element, report, setChildren, tableRow } from "./dom.js";
import { counted, duration, joined, shortName } from "./format.js";
import { activityTag, fillOf, swatch } from "./paint.js";

/** @typedef {{ request: Listed, row: HTMLElement, words: string }} Entry */

/** @type {Entry[]} */
let entries = [];
/** @type {Entry[]} */
let listed = [];

/** @param {Listed} request */
export function culpritOf({ culprit, cause, reason }) {
	const object = cause === "sleep" ? null : culprit.object;
	const held = object && cause === "runqueue" ? `CPU held by ${object}` : object;
	return joined([culprit.process, culprit.thread, shortName(culprit.function ?? ""), held, reason]);
}

/** @type {Record<string, (request: Listed) => number | string>} */
const SORT_KEYS = {
	duration: (request) => request.duration_ns,
	start: (request) => request.start_ns,
	name: (request) => shortName(request.name),
	cause: (request) => request.cause ?? "",
	culprit: culpritOf,
};

/** @param {Listed} request */
export function doubtsOf(request) {
	return joined([request.unfinished && "unfinished", !request.complete && "events lost"]);
}

/** @param {Listed} request */
function mixOf(request) {
	const parts = Object.entries(request.critical_ns).map(([activity, nanos]) => {
		const part = swatch(fillOf(activity), "bar");
		part.style.flexGrow = String((1000 * nanos) / request.duration_ns);
		part.title = `${activity} ${duration(nanos)}`;
		return part;
	});
	return element("span", "trough", ...parts);
}

/** @param {Listed} request @returns {Entry} */
function entryOf(request) {
	const link = element("a", "", request.title ?? shortName(request.name));
	link.href = `#request=${request.trace_id}`;
	link.tabIndex = -1;
	const row = tableRow(
		duration(request.duration_ns),
		clock(request.start_ns, 3),
		element("span", "", link, element("span", "doubt", doubtsOf(request))),
		request.cause && fillOf(request.cause) ? activityTag(request.cause) : "",
		clipped(culpritOf(request)),
		mixOf(request),
	);
	row.addEventListener("click", (event) => {
		event.preventDefault();
		location.assign(addressWith({ request: request.trace_id }));
	});
	const words = [
		request.title,
		request.attributes,
		request.name,
		request.cause,
		culpritOf(request),
		request.summary,
		request.trace_id,
		doubtsOf(request),
	];
	return { request, row, words: words.join(" ").toLowerCase() };
}

/** A word after "-" must be absent. @param {Entry} entry @param {string} word */
function passes({ words }, word) {
	return /^-./.test(word) ? !words.includes(word.slice(1)) : words.includes(word);
}

/** @param {Choices} chosen */
export function showList({ range, filter, sort }) {
	const box = /** @type {HTMLInputElement} */ (byId("filter"));
	const wanted = filter.toLowerCase().split(/\s+/);
	const order = { key: sort.replace("-", ""), descending: sort.startsWith("-") };
	const key = Object.hasOwn(SORT_KEYS, order.key) ? SORT_KEYS[order.key] : SORT_KEYS.duration;
	const sign = order.descending ? -1 : 1;
	if (document.activeElement !== box) box.value = filter;
	byId("list").scrollTop = 0;
	byId("list").hidden = !entries.length;
	listed = entries
		.filter(({ request }) => meets(range, request.start_ns, request.start_ns + request.duration_ns))
		.filter((entry) => wanted.every((word) => passes(entry, word)));
	listed.sort(
		({ request: a }, { request: b }) => sign * (Number(key(a) > key(b)) - Number(key(a) < key(b))),
	);
	setChildren(byId("requests"), ...listed.map((entry) => entry.row));
	for (const heading of document.querySelectorAll("th[data-sort]")) {
		const sorted = heading.getAttribute("data-sort") === order.key;
		heading.setAttribute(
			"aria-sort",
			sorted ? (order.descending ? "descending" : "ascending") : "none",
		);
	}
	const chosen = !entries.length
		? ": none was kept; see --slower-than and --max-rate"
		: entries.length < report.kept
			? `: the slowest, and a sample of the ${report.kept.toLocaleString("en-US")} kept`
			: "";
	const matching = listed.length < entries.length ? `${listed.length} of ` : "";
	setChildren(byId("listed"), `${matching}${counted(entries.length, "request")}${chosen}`);
}

/** Marks the open request, and scrolls the list to it. @param {Listed} request */
export function markListed(request) {
	const scroller = byId("list");
	if (entries.some((entry) => entry.request === request && entry.row.matches(".open"))) return;
	for (const { row, request: other } of entries) {
		row.classList.toggle("open", other === request);
		if (other !== request || !row.isConnected) continue;
		const above = row.offsetTop - row.offsetHeight - 4;
		const below = row.offsetTop + row.offsetHeight - scroller.clientHeight;
		scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, below), above);
	}
}

/** Opens the request that is `places` further down the list. @param {number} places */
export function moveInList(places) {
	const next = listed[listed.findIndex(({ row }) => row.classList.contains("open")) + places];
	if (next) location.replace(addressWith({ request: next.request.trace_id }));
}

export function startList() {
	entries = report.requests.map(entryOf);
	const box = /** @type {HTMLInputElement} */ (byId("filter"));
	box.addEventListener("input", () => location.replace(addressWith({ filter: box.value })));
	for (const heading of document.querySelectorAll("th[data-sort]")) {
		heading.addEventListener("click", () => {
			const key = heading.getAttribute("data-sort") ?? "";
			const first = key === "duration" ? `-${key}` : key;
			const second = key === "duration" ? key : `-${key}`;
			location.replace(addressWith({ sort: choices().sort === first ? second : first }));
		});
	}
}
